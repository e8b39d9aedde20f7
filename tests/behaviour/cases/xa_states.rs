//! Every XA call in every state of a branch.
//!
//! Each cell gets a new branch, in which the *owner* session receives one message and sends
//! another. The row's call is then made by the owner, or by an *other* session that is not
//! associated with the branch unless the state says so. A cell holds the expected error (none means
//! success), the next state (none means no change), or `ERROR>STATE`. The test then probes the
//! state through a third session, and checks the two messages.

use std::fmt::Write;

use super::prelude::*;

cases![xa_calls_match_state_table.requires(&[XaContract, Administration])];

/// `NONE` and `DONE` are both unknown to the store; in `DONE` the branch was committed. `RBONLY` is
/// rollback-only, and `EXPIRED` is rollback-only after a timeout. `ABORTED` is rolled back, but
/// retained until its sessions have called `end`. `COM` and `RBK` are the heuristic errors.
const MAIN_STATES: &str = "
    .             NONE   ACTIVE  SUSP    IDLE     RBONLY  PREPARED HEURCOM HEURRB
    other-start   ACTIVE DUPID   DUPID   DUPID    DUPID   DUPID    DUPID   DUPID
    other-join    NOTA   BOTH    SHARED  ACTIVE   RB      PROTO    PROTO   PROTO
    owner-join    NOTA   PROTO   PROTO   ACTIVE   RB      PROTO    PROTO   PROTO
    owner-resume  NOTA   PROTO   ACTIVE  PROTO    RB      PROTO    PROTO   PROTO
    other-resume  NOTA   PROTO   PROTO   PROTO    RB      PROTO    PROTO   PROTO
    owner-suspend NOTA   SUSP    PROTO   PROTO    RB      PROTO    PROTO   PROTO
    other-suspend NOTA   PROTO   PROTO   PROTO    RB      PROTO    PROTO   PROTO
    owner-success NOTA   IDLE    IDLE    IDLE     RB      PROTO    PROTO   PROTO
    other-success NOTA   ACTIVE  SUSP    IDLE     RB      PROTO    PROTO   PROTO
    owner-fail    NOTA   RBONLY  RBONLY  RBONLY   RB      PROTO    PROTO   PROTO
    prepare       NOTA   PROTO   PROTO   PREPARED RB>NONE PREPARED PROTO   PROTO
    one-phase     NOTA   PROTO   PROTO   DONE     RB>NONE PROTO    COM     RBK
    two-phase     NOTA   PROTO   PROTO   PROTO    PROTO   DONE     COM     RBK
    rollback      NOTA   ABORTED ABORTED NONE     NONE    NONE     COM     RBK
    forget        NOTA   NOTA    NOTA    NOTA     NOTA    NOTA     DONE    NONE
    timeout       NONE   EXPIRED EXPIRED EXPIRED  RBONLY  PREPARED HEURCOM HEURRB
    restart       NONE   NONE    NONE    NONE     NONE    PREPARED HEURCOM HEURRB";

/// In `BOTH` both sessions are active. In `SHARED` the other session is active and the owner is
/// suspended. In `FAILED` the other session has marked the branch rollback-only while the owner is
/// active. `EMPTY` is `IDLE` with no sends or receives.
const ADDITIONAL_STATES: &str = "
    .             BOTH    SHARED  EMPTY       FAILED     ABORTED EXPIRED
    owner-resume  PROTO   BOTH    PROTO       PROTO      PROTO   TIMEOUT
    owner-suspend SHARED  PROTO   PROTO       RB>RBONLY  RB>NONE TIMEOUT
    other-suspend SHARED  SUSP    PROTO       RB         RB      TIMEOUT
    owner-success ACTIVE  ACTIVE  EMPTY       RB>RBONLY  RB>NONE TIMEOUT
    other-success ACTIVE  SUSP    EMPTY       RB         RB      TIMEOUT
    owner-fail    RBONLY  RBONLY  RBONLY      RB>RBONLY  RB>NONE TIMEOUT
    prepare       PROTO   PROTO   RDONLY>NONE RB>ABORTED RB      TIMEOUT>NONE
    one-phase     PROTO   PROTO   NONE        RB>ABORTED RB      TIMEOUT>NONE
    two-phase     PROTO   PROTO   PROTO       PROTO      PROTO   PROTO
    rollback      ABORTED ABORTED NONE        ABORTED    ABORTED NONE";

const ERROR_NAMES: [(&str, XaCode); 7] = [
    ("NOTA", XaCode::NoSuchBranch),
    ("PROTO", XaCode::Protocol),
    ("DUPID", XaCode::Duplicate),
    ("RB", XaCode::RolledBack),
    ("TIMEOUT", XaCode::RolledBackTimeout),
    ("COM", XaCode::HeuristicCommit),
    ("RBK", XaCode::HeuristicRollback),
];

/// A branch timeout that leaves time to put the branch into its initial state.
const TIMEOUT_MS: u64 = 2_000;

fn xa_calls_match_state_table(fixture: &Fixture) {
    let mut cells =
        Vec::from_iter([MAIN_STATES, ADDITIONAL_STATES].into_iter().flat_map(parse_cells));
    cells.retain(|cell| cell.call != "restart" || fixture.has_feature(Restart));
    let mut mismatches = String::new();
    for restarts in [false, true] {
        let batch = cells.iter().filter(|cell| (cell.call == "restart") == restarts);
        let batch: Vec<_> = batch.map(|cell| (cell, Branch::new(fixture, cell))).collect();
        match restarts {
            true => fixture.restart_if_supported(),
            false => sleep_ms(TIMEOUT_MS + 100),
        }
        let observer = fixture.create_client();
        for (cell, branch) in batch {
            let result = branch.invoke_call(cell.call);
            branch.assert_queue_contents(&observer, cell);
            let found = (result, branch.probe_state(&observer));
            if found != (cell.result, to_observable_state(cell.after)) {
                writeln!(mismatches, "{cell:?} returned {found:?}").unwrap();
            }
        }
    }
    assert!(mismatches.is_empty(), "{mismatches}");
}

#[derive(Debug)]
struct Cell {
    call: &'static str,
    before: &'static str,
    result: &'static str,
    after: &'static str,
}

fn parse_cells(table: &'static str) -> Vec<Cell> {
    let mut rows = table.trim().lines().map(str::split_whitespace);
    let states: Vec<_> = rows.next().unwrap().skip(1).collect();
    let mut cells = Vec::new();
    for mut row in rows {
        let call = row.next().unwrap();
        assert_eq!(row.clone().count(), states.len(), "{call}");
        cells.extend(states.iter().zip(row).map(|(&before, text)| {
            let (result, after) = match text.split_once('>') {
                Some(both) => both,
                None if ERROR_NAMES.iter().any(|(name, _)| *name == text) => (text, before),
                None => ("OK", text),
            };
            Cell { call, before, result, after }
        }));
    }
    cells
}

/// Merges the states that differ only in their messages or associations, which a probe cannot
/// distinguish.
fn to_observable_state(state: &str) -> &str {
    match state {
        "DONE" => "NONE",
        "FAILED" => "RBONLY",
        _ => state,
    }
}

fn to_result_name(result: XaResult<impl Sized>) -> &'static str {
    let Err(error) = result else { return "OK" };
    let known = ERROR_NAMES.iter().find(|(_, code)| *code == error.code());
    known.unwrap_or_else(|| panic!("{error:?}")).0
}

struct Branch {
    xid: Xid,
    owner: Client,
    other: Client,
    input: Destination,
    output: Destination,
    has_work: bool,
}

impl Branch {
    fn new(fixture: &Fixture, cell: &Cell) -> Self {
        let (connection, name) = (fixture.open_connection(), generate_unique_name());
        let branch = Self {
            xid: generate_xid(),
            owner: fixture.create_client_on(connection.clone(), Mode::AutoAcknowledge),
            other: fixture.create_client_on(connection, Mode::AutoAcknowledge),
            input: fixture.get_queue(&format!("{name}.input")),
            output: fixture.get_queue(&format!("{name}.output")),
            has_work: !["NONE", "EMPTY"].contains(&cell.before),
        };
        branch.owner.send_texts(&branch.input, "received");
        if cell.call == "timeout" || cell.before == "EXPIRED" {
            let timeout = Duration::from_millis(TIMEOUT_MS);
            branch.owner.session.set_xa_timeout(Some(timeout));
        }
        let calls = match cell.before {
            "NONE" => "",
            "ACTIVE" => "owner-start work",
            "SUSP" => "owner-start work owner-suspend",
            "IDLE" | "EXPIRED" => "owner-start work owner-success",
            "RBONLY" => "owner-start work owner-fail",
            "PREPARED" => "owner-start work owner-success prepare",
            "HEURCOM" => "owner-start work owner-success prepare force-commit",
            "HEURRB" => "owner-start work owner-success prepare force-rollback",
            "BOTH" => "owner-start work other-join",
            "SHARED" => "owner-start work owner-suspend other-join",
            "EMPTY" => "owner-start owner-success",
            "FAILED" => "owner-start work other-join other-fail",
            "ABORTED" => "owner-start work rollback",
            unknown => panic!("unknown state {unknown}"),
        };
        for call in calls.split_whitespace() {
            assert_eq!(branch.invoke_call(call), "OK", "{call} failed while setting up {cell:?}");
        }
        branch
    }

    fn invoke_call(&self, call: &str) -> &'static str {
        let (xid, connection) = (&self.xid, &self.owner.connection);
        let (session, call) = match call.strip_prefix("other-") {
            Some(call) => (&self.other.session, call),
            None => (&self.owner.session, call.trim_start_matches("owner-")),
        };
        to_result_name(match call {
            "start" => session.xa_start(xid, Start::New),
            "join" => session.xa_start(xid, Start::Join),
            "resume" => session.xa_start(xid, Start::Resume),
            "suspend" => session.xa_end(xid, End::Suspend),
            "success" => session.xa_end(xid, End::Success),
            "fail" => session.xa_end(xid, End::Fail),
            "prepare" => match connection.xa_prepare(xid) {
                Ok(Vote::ReadOnly) => return "RDONLY",
                other => other.map(drop),
            },
            "one-phase" => connection.xa_commit(xid, Phases::One),
            "two-phase" => connection.xa_commit(xid, Phases::Two),
            "rollback" => connection.xa_rollback(xid),
            "forget" => connection.xa_forget(xid),
            "force-commit" => connection.xa_force(xid, Outcome::Commit),
            "force-rollback" => connection.xa_force(xid, Outcome::Rollback),
            "work" => {
                self.owner.open_consumer(&self.input).assert_receives("received");
                self.owner.send_texts(&self.output, "sent");
                Ok(())
            }
            // The caller has already applied these two events to the whole batch.
            "timeout" | "restart" => Ok(()),
            unknown => panic!("unknown call {unknown}"),
        })
    }

    fn assert_queue_contents(&self, observer: &Client, cell: &Cell) {
        let expected = match cell.after {
            _ if !self.has_work => ["received", ""],
            "DONE" | "HEURCOM" => ["", "sent"],
            "NONE" | "ABORTED" | "RBONLY" | "FAILED" | "EXPIRED" | "HEURRB" => ["received#2", ""],
            _ => ["", ""],
        };
        if cell.after == "EXPIRED" {
            wait_until(|| !observer.browse_texts(&self.input, None).is_empty());
        }
        let found = [&self.input, &self.output].map(|queue| observer.browse_texts(queue, None));
        assert_eq!(found, expected, "{cell:?}");
    }

    /// Determines the state of the branch with XA calls, which change it.
    fn probe_state(&self, observer: &Client) -> &'static str {
        let (xid, connection) = (&self.xid, &observer.connection);
        let mut reports = connection.branches().unwrap().into_iter();
        let report = reports.find(|report| report.xid == *xid);
        assert_eq!(observer.is_in_doubt(xid), report.is_some());
        match report.map(|report| report.forced) {
            Some(None) => return "PREPARED",
            Some(Some(Outcome::Commit)) => return "HEURCOM",
            Some(Some(Outcome::Rollback)) => return "HEURRB",
            None => {}
        }
        match to_result_name(observer.session.xa_start(xid, Start::Join)) {
            "NOTA" => "NONE",
            "OK" => {
                observer.session.xa_end(xid, End::Success).unwrap();
                self.probe_active_state(connection)
            }
            _ => self.probe_rollback_only_state(connection),
        }
    }

    fn probe_active_state(&self, connection: &Connection) -> &'static str {
        match connection.xa_prepare(&self.xid) {
            Ok(Vote::Prepared) => return "IDLE",
            Ok(Vote::ReadOnly) => return "EMPTY",
            rejected => assert_error(rejected, XaCode::Protocol),
        };
        let count =
            |calls: [&str; 2]| calls.map(|call| self.invoke_call(call) == "OK").map(u8::from);
        let active: u8 = count(["owner-suspend", "other-suspend"]).iter().sum();
        let attached: u8 = count(["owner-resume", "other-resume"]).iter().sum();
        match (active, attached) {
            (0, _) => "SUSP",
            (1, 1) => "ACTIVE",
            (1, _) => "SHARED",
            _ => "BOTH",
        }
    }

    fn probe_rollback_only_state(&self, connection: &Connection) -> &'static str {
        for client in [&self.owner, &self.other] {
            if client.session.active_branch().is_some() {
                // A session in a rollback-only branch must not fall back to auto-commit.
                let sent = client.session.send(&self.output, &Draft::text("escaped"));
                assert_error(sent, ErrorKind::RolledBack);
                let received =
                    client.open_consumer(&self.input).consumer.receive(Some(TEST_TIMEOUT));
                assert_error(received, ErrorKind::RolledBack);
            }
            assert!(client.session.xa_end(&self.xid, End::Success).is_err());
            client.run_in_branch(|| ());
        }
        match to_result_name(connection.xa_prepare(&self.xid)) {
            "NOTA" => "ABORTED",
            "RB" => "RBONLY",
            "TIMEOUT" => "EXPIRED",
            other => other,
        }
    }
}
