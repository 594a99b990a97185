//! Fuzzes the gateway's WebSocket frame reader. The input has a byte for the side, one for where the first read ends,
//! and then the bytes.

#[allow(dead_code, reason = "only the reader is used")]
#[path = "../../../crates/tidegate-gateway/src/ws/frames.rs"]
mod parser;

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use self::parser::{Reader, Side};
use super::targets::Target;

pub(crate) const TARGET: Target = Target { name: "frames", run, seeds };

fn seeds() -> Vec<Vec<u8>> {
    let long = [&b"\x01\x05\x82\x7e\x00\x80"[..], &[7; 128]].concat();
    vec![
        b"\x00\x03\x81\x82keys\x03\x0c\x89\x80keys\x88\x82keys\x68\x8d".to_vec(),
        b"\x01\x07\x01\x02a\xc3\x8a\x01p\x80\x01\xa9\x88\x00".to_vec(),
        long,
    ]
}

/// The frames and payload of each unit, and whether a fault ended them.
fn read(side: Side, read_already: &[u8], rest: &[u8]) -> (Vec<[Vec<u8>; 2]>, bool) {
    let (mut reader, mut units) = (Reader::new(rest, side, read_already), Vec::new());
    loop {
        match reader.next() {
            Ok(Some(unit)) => units.push([unit.raw.to_vec(), unit.payload.to_vec()]),
            Ok(None)
                if pin!(reader.fill()).poll(&mut Context::from_waker(Waker::noop())) == Poll::Ready(true) => {
            }
            Ok(None) => return (units, false),
            Err(_) => return (units, true),
        }
    }
}

fn run(input: &[u8]) -> bool {
    let [side, cut, bytes @ ..] = input else { return false };
    let side = if side % 2 == 0 { Side::Client } else { Side::Venue };
    let (first, rest) = bytes.split_at(usize::from(*cut).min(bytes.len()));
    let (units, is_faulty) = read(side, first, rest);
    assert!(
        (units.clone(), is_faulty) == read(side, bytes, &[]),
        "how the bytes arrive changes their meaning"
    );
    let passed_on: Vec<u8> = units.iter().flat_map(|[raw, _]| raw.clone()).collect();
    assert!(passed_on.len() <= bytes.len());
    assert!(read(side, &passed_on, &[]) == (units, false), "the other end would read something else");
    !is_faulty
}
