//! Which part of the growth of a shared file is the output of a child.

/// How far a file has been written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extent {
    /// Its length, which any writer changes.
    pub size: u64,
    /// Our position in it, which only those that share our descriptor change.
    pub position: u64,
}

/// The end and the length of what the child wrote, given how many bytes its tree has `written` to
/// anything, if that is known. `is_shared` says whether a process outside the tree writes there.
pub fn childs_part(
    old: Extent,
    new: Extent,
    written: Option<u64>,
    is_shared: impl FnOnce() -> bool,
) -> Option<(u64, u64)> {
    let grown = new.size.saturating_sub(old.size);
    if new.position == old.position {
        // It was written through another descriptor, as after opening /dev/stdout.
        let length = if grown > 0 { grown } else { new.size };
        return (length > 0 && written? >= length).then_some((new.size, length));
    }
    let start = [old.size, old.position].into_iter().find(|&start| start < new.position);
    let length = new.position - start.unwrap_or(0);
    match written {
        // The count misses a member that nobody waited for, and a server that was handed the
        // descriptor, as ssh's master is.
        Some(0) => (!is_shared()).then_some((new.position, length)),
        _ => Some((new.position, length.min(written.unwrap_or(u64::MAX)))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const fn at(size: u64, position: u64) -> Extent {
        Extent { size, position }
    }

    #[test]
    fn what_was_in_the_log_before_is_not_the_childs() {
        assert_eq!(childs_part(at(500, 0), at(520, 520), Some(9000), || true), Some((520, 20)));
    }

    #[test]
    fn a_change_while_the_tree_wrote_nothing_is_anothers() {
        assert_eq!(childs_part(at(0, 0), at(20, 20), Some(0), || true), None);
        assert_eq!(childs_part(at(0, 0), at(20, 0), Some(8), || true), None);
    }

    #[test]
    fn a_write_that_the_count_missed_is_the_childs_if_nobody_else_has_the_file() {
        assert_eq!(childs_part(at(0, 0), at(20, 20), Some(0), || false), Some((20, 20)));
    }

    #[test]
    fn a_child_that_opened_the_file_again_is_known_by_what_it_wrote() {
        assert_eq!(childs_part(at(5, 5), at(25, 5), Some(20), || true), Some((25, 20)));
    }

    #[test]
    fn a_tree_that_cannot_be_inspected_is_credited_with_what_went_through_its_descriptor() {
        assert_eq!(childs_part(at(0, 0), at(20, 20), None, || true), Some((20, 20)));
        assert_eq!(childs_part(at(0, 0), at(20, 0), None, || true), None);
    }
}
