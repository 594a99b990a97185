//! A bot that keeps closing positions. Without Tidegate each of its calls would be sent at once.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use tidegate::{Call, Permit, Priority};

use super::scripts::TradingBot;
use super::workloads::Trading;
use crate::bench::{millis, secs};
use crate::world::{Caller, Frontend};

const LONGEST_DELAY: Duration = secs(1);
/// It sends few enough calls that no budget of its own is ever spent.
const TRIES: usize = 2;

/// Each time that Tidegate has made the bot worse off.
pub(super) type ExitViolations = Rc<RefCell<Vec<String>>>;

/// Whether the call must wait in a pool that is past its ceiling for entries. Only cancels and exits can take it there.
fn is_reserve_spent(caller: &Caller, call: &Call) -> bool {
    if caller.limiter.wait_time(call).is_ok_and(|wait| wait == Some(Duration::ZERO)) {
        return false;
    }
    let Err(error) = caller.limiter.try_acquire(call.clone()).map(Permit::not_sent) else { return false };
    let pools = caller.limiter.snapshot().unwrap().pools;
    let mut in_the_way =
        pools.iter().filter(|pool| error.pool() == Some(&pool.name) && pool.shape == "sliding");
    in_the_way.any(|pool| pool.used + pool.held > pool.ceilings[&Priority::Order])
}

/// `exit_priority` stands in for the venue file's, so that a control can show what is lost without it.
pub(super) async fn keep_exiting(
    caller: Caller,
    trading: Trading,
    exit_priority: Option<Priority>,
    violations: ExitViolations,
) {
    let bot = TradingBot { bot: "exiter".to_owned(), key: "lea", coin: "ETH", trading };
    let sim_call = |line: &str| bot.sim_call(line, "x");
    let (cancel, mut exit) = (sim_call(trading.cancel), sim_call(trading.exit));
    exit.call = exit_priority.into_iter().fold(exit.call, Call::priority);
    // A look-up may have to wait for budget that other reads have really spent, but it is never refused.
    let calls = [
        ("look-up", sim_call(trading.look_ups[0]), Duration::MAX),
        ("cancel", cancel, LONGEST_DELAY),
        ("exit", exit, LONGEST_DELAY),
    ];
    loop {
        for (name, sim_call, longest) in &calls {
            for _ in 0..TRIES {
                let (asked, is_excused) = (caller.now(), is_reserve_spent(&caller, &sim_call.call));
                let decision =
                    caller.admit(Frontend::Limiter, caller.limiter.acquire(sim_call.call.clone())).await;
                let waited = caller.now() - asked;
                match decision {
                    Ok(permit) => {
                        if waited > *longest && !is_excused {
                            violations.borrow_mut().push(format!("a {name} at {asked:?} waited {waited:?}"));
                        }
                        if caller
                            .send(permit, sim_call)
                            .await
                            .is_ok_and(|(_, reply)| reply.status().is_success())
                        {
                            break;
                        }
                    }
                    Err(error) => violations.borrow_mut().push(format!("a {name} at {asked:?}: {error}")),
                }
                caller.rest(trading.rest.max(millis(500))).await;
            }
            caller.rest(trading.rest.max(secs(1))).await;
        }
    }
}
