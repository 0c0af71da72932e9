//! No answer from sock_diag panics its parsers or makes them loop, and a socket's identity does not
//! depend on the attributes that follow it.

#![no_main]

use std::net::IpAddr;

use unwedge_driver::internal::parse;

/// The size of an `inet_diag_msg`.
const FIXED_PART: usize = 72;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let messages = parse::datagram(bytes).unwrap_or_default().sockets;
    assert!(messages.iter().map(|message| message.len()).sum::<usize>() <= bytes.len());
    for message in messages.into_iter().chain([bytes]) {
        if let Some(socket) = parse::tcp_socket(message) {
            let bare = parse::tcp_socket(&message[..FIXED_PART]).unwrap();
            assert_eq!(
                (bare.inode, bare.local, bare.remote),
                (socket.inode, socket.local, socket.remote)
            );
            assert!(!matches!(socket.remote.ip(), IpAddr::V6(ip) if ip.to_ipv4_mapped().is_some()));
        }
        if let Some(socket) = parse::unix_socket(message) {
            assert!(socket.pending.len() * 4 <= message.len());
            assert!(
                socket.path.is_none_or(|path| !path.as_os_str().as_encoded_bytes().contains(&0))
            );
        }
    }
});
