//! The events of `--log-format json`, by dbt's names and codes. Other tools match on both.

macro_rules! log_events {
    ($($name:ident $code:ident,)*) => {
        #[derive(Clone, Copy)]
        pub enum LogEvent {
            $($name,)*
        }

        impl LogEvent {
            pub fn name(self) -> &'static str {
                match self {
                    $(LogEvent::$name => stringify!($name),)*
                }
            }

            pub fn code(self) -> &'static str {
                match self {
                    $(LogEvent::$name => stringify!($code),)*
                }
            }
        }
    };
}

log_events! {
    MainReportVersion A001,
    SQLQuery E016,
    SQLQueryStatus E017,
    JinjaLogWarning I061,
    JinjaLogInfo I062,
    JinjaLogDebug I063,
    LogTestResult Q007,
    LogStartLine Q011,
    LogModelResult Q012,
    LogSnapshotResult Q015,
    LogSeedResult Q016,
    LogFreshnessResult Q018,
    LogNodeNoOpResult Q019,
    NodeStart Q024,
    NodeFinished Q025,
    WritingInjectedSQLForNode Q029,
    NodeExecuting Q031,
    LogHookStartLine Q032,
    LogHookEndLine Q033,
    SkippingDetails Q034,
    CommandCompleted Q039,
    ShowNode Q041,
    CompiledNode Q042,
    CatchableExceptionOnRun W002,
    MainEncounteredError Z002,
    RunResultWarning Z021,
    RunResultFailure Z022,
    StatsLine Z023,
    RunResultError Z024,
    RunResultWarningMessage Z046,
    Note Z050,
    PrintEvent Z052,
}
