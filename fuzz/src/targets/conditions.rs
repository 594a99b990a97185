//! Fuzzes the expression language of venue files. The input has a line each for two conditions and a sum, and then the
//! body of a request that they are evaluated on.

use std::fmt::Write;
use std::sync::Arc;

use http::HeaderMap;
use serde_json::Value;
use tidegate_core::{Call, Defaults, Error, Priority, Reply, Venue, Verdict};

use super::rig::{self, WALL};
use super::{Target, lines, seeds_of, text};

pub(super) const TARGET: Target = Target { name: "conditions", run, seeds: || seeds_of(&SEEDS) };

/// A case has a greatest length, which the cases that are built from longer parts would pass.
const LONGEST_PART: usize = 130;

const SEEDS: [&str; 6] = [
    "reduceOnly\ntype = stop* | *_loss_* | oco and side != buy\nsize * price / 3\n\
     {\"reduceOnly\":true,\"type\":\"STOP_LOSS\",\"side\":\"sell\",\"size\":2.5,\"price\":\"50\"}",
    "limit <= 100 & from = *\n(n + 1) * 2 >= 7\nmin(ceil(limit / 20), 9) - floor(0.5)\nlimit=100&from=0&n=2.5",
    "orders.side == sell\ncount(orders) > 1\n1 + count(orders) / 40\norders=[{\"side\":\"SELL\"},{\"side\":\"buy\"}]",
    "a.*.b != x\nrows.0.tpsl = *\nmax(millis(bar), rows.1)\n{\"a\":{\"k\":{\"b\":1}},\"rows\":[{\"tpsl\":{}},7],\"bar\":\"15m\"}",
    "$account\nbody != *\ncount(body)\n[1,2,3]",
    "label = no\namount = 1.0\namount\n{\"jsonrpc\":\"2.0\",\"params\":{\"amount\":1.0,\"label\":\"no\"}}",
];

/// A venue with one route, which has a pool for each of these lists of cases.
fn venue(costs: &[[String; 2]], condition: &str) -> Result<Arc<Venue>, Error> {
    let quoted = |text: &str| Value::from(text).to_string();
    let mut file = format!(
        "name = 'acme'\nreply.rules = [{{ when = {}, verdict = 'duplicate' }}]\nroutes.'POST /x'.priority = [{}, 'order']\n",
        quoted(condition),
        quoted(&format!("{condition}=>exit")),
    );
    for (pool, [case, otherwise]) in costs.iter().enumerate() {
        let (case, otherwise) = (quoted(case), quoted(otherwise));
        writeln!(file, "pools.p{pool} = {{ limit = 9, period = '1s' }}").unwrap();
        writeln!(file, "routes.'POST /x'.cost.p{pool} = [{case}, {otherwise}]").unwrap();
    }
    Ok(Arc::new(rig::config(&file)?.venue("acme")?))
}

fn run(input: &[u8]) -> bool {
    let [first, second, sum, body] = lines(input);
    let [first, second, sum] = [first, second, sum].map(text);
    let test = |condition: &str| [format!("{condition}=>1"), "0".to_owned()];
    // A case whose sum needs a missing field is skipped, which gives 0 here.
    let amount = |sum: &str| [format!("1>0=>{sum}"), "0".to_owned()];
    let given = [test(&first), test(&second), amount(&sum), amount(&format!("({sum})"))];
    if let Err(error) = venue(&given, &first) {
        assert!(error.to_string().contains("fuzz.toml:"), "no place in: {error}");
        return false;
    }
    if [&first, &second, &sum].iter().any(|part| part.len() > LONGEST_PART || part.contains("=>")) {
        return true;
    }
    let derived = [
        test(&format!("{first}&{second}")),
        test(&format!("({sum})<7")),
        test(&format!("({sum})>=7")),
        test(&format!("({sum})=({sum})")),
        amount(&format!("floor({sum})")),
        amount(&format!("ceil({sum})")),
        amount(&format!("0+max({sum},0)*1/1")),
    ];
    let venue = venue(&[&given[..], &derived].concat(), &first).unwrap();
    let quote = venue.quote(&Call::post("/x").body(body), &Defaults::default()).unwrap();
    let price = quote.price();
    let cost = |pool| price.costs.iter().find(|it| it.pool == format!("p{pool}")).map_or(0.0, |it| it.cost);
    let [holds_first, holds_second, _, value, both, below, at_least, has_value, floor, ceil, same] =
        std::array::from_fn(cost);

    assert_eq!(both, holds_first * holds_second, "`and` is wrong");
    assert_eq!(below + at_least, has_value, "a value is either below 7 or not");
    assert_eq!(at_least == 1.0, value >= 7.0, "a comparison and a cost disagree on a sum");
    assert!(floor <= value && value <= ceil && same == value, "{floor} {value} {ceil} {same}");
    assert_eq!(price.priority == Priority::Exit, holds_first == 1.0, "a priority and a cost disagree");
    let verdict = quote.read(&Reply::new(400, &HeaderMap::new(), body), WALL).0.verdict();
    // Only a request has form fields and JSON-RPC parameters.
    let is_plain = serde_json::from_slice(body)
        .is_ok_and(|json: Value| json.is_object() && json.get("jsonrpc").is_none());
    assert!(!is_plain || (verdict == Verdict::Duplicate) == (holds_first == 1.0), "a reply's rule disagrees");
    true
}
