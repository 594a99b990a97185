//! Calls of different processes that wait for the same pools stand in the same order in all of them.

use tidegate::{Limiter, Pool, Priority, Route};
use tidegate_sim::{Limit, Plain};

use crate::bench::secs;
use crate::world::{Demand, World};

/// Each call first lacks room in one pool only, and the two never fit together.
#[test]
fn two_calls_that_began_to_wait_in_different_pools_do_not_wait_for_each_other() {
    let builder = || {
        let route = |a, b| Route::new(Priority::Market).cost("a", a).cost("b", b);
        let pool = Pool::sliding(100, secs(10));
        let builder = Limiter::builder("api").pool("a", pool.clone()).pool("b", pool);
        builder
            .route("GET /both", route(50, 50))
            .route("GET /a", route(70, 40))
            .route("GET /b", route(40, 70))
    };
    let mut world = World::new(1, Plain::new(Limit::Quota { limit: 9 }), builder);
    world.add(Demand::burst("both", "/both", 1));
    world.run(secs(3));
    world.add(Demand::burst("a", "/a", 1));
    world.add(Demand { process: 1, ..Demand::burst("b", "/b", 1) });
    world.run(secs(30));
    assert_eq!(world.stats().calls, 3);
}
