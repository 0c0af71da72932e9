//! The socket behind `NOTIFY_SOCKET`.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixDatagram;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::{Bell, Descriptor, Pipe, Role};

/// One child's datagram socket. Each read is one datagram.
///
/// It has a path, because some clients cannot reach an abstract address, and the folder is
/// private, because senders are not checked: a client may claim its parent's pid. Reads ask for no
/// ancillary data, so the kernel closes any descriptor that was sent, which is what a barrier
/// waits for.
#[derive(Debug)]
pub(crate) struct NotifySocket {
    socket: Box<dyn Pipe>,
    _folder: TempDir,
}

impl NotifySocket {
    pub fn bind() -> io::Result<(Box<dyn Pipe>, PathBuf)> {
        // A socket's path is limited to about 100 bytes, which TMPDIR may not leave room for.
        Self::bind_in(&std::env::temp_dir()).or_else(|_| Self::bind_in(Path::new("/tmp"))).map_err(
            |error| io::Error::new(error.kind(), format!("cannot create NOTIFY_SOCKET: {error}")),
        )
    }

    fn bind_in(parent: &Path) -> io::Result<(Box<dyn Pipe>, PathBuf)> {
        let folder = tempfile::Builder::new()
            .prefix("unwedge-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(parent)?;
        let path = folder.path().join("notify");
        let socket = Descriptor::open(UnixDatagram::bind(&path)?, Role::Reader)?;
        Ok((Box::new(Self { socket, _folder: folder }), path))
    }
}

impl Pipe for NotifySocket {
    fn attach(&mut self, bell: &Bell) -> io::Result<()> {
        self.socket.attach(bell)
    }

    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.socket.read(buffer)
    }

    fn write(&mut self, _: &[u8]) -> io::Result<usize> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn shutdown(&mut self) -> io::Result<()> {
        Ok(())
    }

    fn available(&mut self) -> Option<usize> {
        self.socket.available()
    }
}
