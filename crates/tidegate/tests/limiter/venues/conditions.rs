//! A condition means the same wherever a venue file has it.

use tidegate::embed::socket::Socket;
use tidegate::{Call, Config, Limiter, Priority};

use super::exits::limiter;

/// Whether the condition holds of an order: as a case, in `exits`, and as a test of a socket's message.
fn holds(condition: &str, order: &str) -> [bool; 3] {
    let file = format!(
        "name = 'acme'
        hosts.live = 'https://acme.example'
        pools.calls = {{ limit = 100, period = '1s' }}
        routes.'POST /order' = {{ priority = 'order', cost = ['{condition} => 7', 1] }}
        orders = {{ exits = '{condition}', placements.'POST /order' = {{}} }}
        streams.reply.chatter = '{condition}'"
    );
    let limiter = Limiter::builder("acme").config(&Config::parse(&file).unwrap()).build().unwrap();
    let price = limiter.quote(&Call::post("/order").body(order)).unwrap().price();
    let socket = Socket::new(&limiter, &limiter.venue().stream_endpoint("/").unwrap(), None, None).unwrap();
    [price.costs[0].cost == 7.0, price.priority == Priority::Exit, socket.is_control(order)]
}

#[test]
fn a_condition_means_the_same_in_a_case_in_exits_and_on_a_socket() {
    let cases = [
        ("reduceOnly", r#"{"reduceOnly":true}"#, true),
        ("reduceOnly", r#"{"reduceOnly":false}"#, false),
        ("reduceOnly", r#"{"reduceOnly":"NO"}"#, false),
        ("reduceOnly", r#"{"reduceOnly":""}"#, false),
        ("reduce-only", r#"{"reduce-only":1}"#, true),
        ("since = *", r#"{"since":0}"#, true),
        ("since != *", "{}", true),
        ("type = stop* | oco and side != buy", r#"{"type":"STOP_LOSS","side":"sell"}"#, true),
        ("type=stop&side=buy", r#"{"type":"stop","side":"sell"}"#, false),
        ("size * price >= 100", r#"{"size":2,"price":50}"#, true),
        ("size < 1", "{}", false),
    ];
    for (condition, order, expected) in cases {
        assert_eq!(holds(condition, order), [expected; 3], "{condition} of {order}");
    }
}

#[test]
fn zero_is_a_value_like_any_other_except_that_it_makes_no_order_an_exit() {
    assert_eq!(holds("fromId", r#"{"fromId":0}"#), [true, false, true]);
}

#[test]
fn a_built_in_route_counts_a_time_of_zero_as_given() {
    let price = |venue, target| limiter(venue).quote(&Call::get(target)).unwrap().price();
    assert_eq!(price("kraken-futures", "/derivatives/api/v3/fills?lastFillTime=0").costs[0].cost, 25.0);
    assert_eq!(price("binance", "/api/v3/klines?symbol=A&startTime=0").priority, Priority::History);
}
