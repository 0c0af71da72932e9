//! Everything that is made to go wrong. A fault is counted when it happens, not when it is planned.

macro_rules! faults {
    ($($fault:ident $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub(crate) enum Fault {
            $($fault,)*
        }

        impl Fault {
            pub const ALL: &[Self] = &[$(Self::$fault,)*];

            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$fault => $name,)*
                }
            }
        }
    };
}

faults! {
    SplitBytes "split_bytes",
    MergedFrames "merged_frames",
    TrickledFrame "trickled_frame",
    Garbage "garbage",
    OversizedFrame "oversized_frame",
    TruncatedFrame "truncated_frame",
    UnknownKind "unknown_kind",
    VersionSkew "version_skew",
    BlockedWrite "blocked_write",
    PartialWrite "partial_write",
    Flood "flood",
    LatePong "late_pong",
    RepeatedPong "repeated_pong",
    InventedPong "invented_pong",
    EofBeforeExit "eof_before_exit",
    ExitBeforeEof "exit_before_eof",
    ExitBeforeLastFrame "exit_before_last_frame",
    IgnoredCancel "ignored_cancel",
    IgnoredTerminate "ignored_terminate",
    Unkillable "unkillable",
    DeniedSignal "denied_signal",
    FailedSignal "failed_signal",
    FailedInspection "failed_inspection",
    StaleScan "stale_scan",
    PidReuse "pid_reuse",
    StolenStatus "stolen_status",
    Escapee "escapee",
    KeeperKilled "keeper_killed",
    KeeperStopped "keeper_stopped",
    OwnerKilled "owner_killed",
    FailedKillAction "failed_kill_action",
    PeerStopped "peer_stopped",
    HiddenWork "hidden_work",
    FalseLife "false_life",
    SupervisorStalled "supervisor_stalled",
    FrozenTurn "frozen_turn",
    Suspend "suspend",
    StaleReadiness "stale_readiness",
    LateWake "late_wake",
    SpuriousWake "spurious_wake",
    ClockStepBack "clock_step_back",
    ExtremeSetting "extreme_setting",
    SlowConsumer "slow_consumer",
    StalledConsumer "stalled_consumer",
    DroppedHandle "dropped_handle",
    DroppedLoop "dropped_loop",
}
