//! Recovers the address that signed an action, from its EIP-712 signature.

use secp256k1::Message;
use secp256k1::ecdsa::{RecoverableSignature, RecoveryId};
use sha3::{Digest, Keccak256};

use crate::venues::prelude::*;

/// Names the signer of a request that [`sign`] has prepared. Such a test has names for accounts, and no wallets.
const SIGNER_HEADER: &str = "x-sim-signer";

/// The actions that a wallet signs field by field, each with its EIP-712 type.
const TYPED_ACTIONS: [(&str, &str); 2] = [
    (
        "approveAgent",
        "HyperliquidTransaction:ApproveAgent(string hyperliquidChain,address agentAddress,string agentName,uint64 nonce)",
    ),
    (
        "approveBuilderFee",
        "HyperliquidTransaction:ApproveBuilderFee(string hyperliquidChain,string maxFeeRate,address builder,uint64 nonce)",
    ),
];

type Word = [u8; 32];

/// Returns an address in lower case and with `0x`, which ccxt leaves out of a vault's.
pub(super) fn address(written: &str) -> String {
    let lower = written.to_ascii_lowercase();
    if lower.len() == 40 { format!("0x{lower}") } else { lower }
}

/// Returns the signer of an action, or the user whom a read names.
pub(super) fn caller(request: &Request) -> Option<String> {
    match request.uri().path() {
        "/exchange" => signer(request),
        "/info" => Params::of_json(request).get("user").map(address),
        _ => header(request, SIGNER_HEADER).map(str::to_owned),
    }
}

pub(super) fn sign(mut signer: Signer<'_>) {
    let body = serde_json::from_slice(signer.request.body()).unwrap_or_default();
    let times = json!({ "nonce": signer.now_ms, "expiresAfter": signer.deadline_ms });
    *signer.request.body_mut() = merged(body, times).to_string().into_bytes();
    signer.header(SIGNER_HEADER, signer.key);
}

/// A signature over other bytes gives another address, as it does at the venue.
pub(super) fn signer(request: &Request) -> Option<String> {
    if let Some(name) = header(request, SIGNER_HEADER) {
        return Some(name.to_owned());
    }
    // An action is hashed as MessagePack with its keys in the order sent, which this kind of value keeps.
    let body: rmpv::Value = serde_json::from_slice(request.body()).ok()?;
    let typed = TYPED_ACTIONS.iter().find(|(name, _)| body["action"]["type"].as_str() == Some(name));
    let digest = match typed {
        Some((_, layout)) => typed_digest(&body["action"], layout)?,
        None => trading_digest(&body)?,
    };
    let signature = &body["signature"];
    let compact = [word(signature["r"].as_str()?)?, word(signature["s"].as_str()?)?].concat();
    let parity = RecoveryId::try_from(i32::try_from(signature["v"].as_u64()?.checked_sub(27)?).ok()?).ok()?;
    let signature = RecoverableSignature::from_compact(&compact, parity).ok()?;
    let key = signature.recover_ecdsa(Message::from_digest(digest)).ok()?;
    Some(format!("0x{}", hex(&keccak(&key.serialize_uncompressed()[1..])[12..])))
}

fn trading_digest(body: &rmpv::Value) -> Option<Word> {
    let mut signed = Vec::new();
    rmpv::encode::write_value(&mut signed, &body["action"]).ok()?;
    signed.extend(body["nonce"].as_u64()?.to_be_bytes());
    signed.push(body["vaultAddress"].is_str().into());
    if let Some(vault) = body["vaultAddress"].as_str() {
        signed.extend(&word(vault)?[12..]);
    }
    if let Some(expiry_ms) = body["expiresAfter"].as_u64() {
        signed.push(0);
        signed.extend(expiry_ms.to_be_bytes());
    }
    // The source "a" means the live network.
    let message = [keccak(b"Agent(string source,bytes32 connectionId)"), keccak(b"a"), keccak(&signed)];
    Some(digest("Exchange", number(1_337), &message))
}

fn typed_digest(action: &rmpv::Value, layout: &str) -> Option<Word> {
    let mut message = vec![keccak(layout.as_bytes())];
    for field in layout.split_once('(')?.1.trim_end_matches(')').split(',') {
        message.push(match field.split_once(' ')? {
            ("string", name) => keccak(action[name].as_str().unwrap_or_default().as_bytes()),
            ("address", name) => word(action[name].as_str()?)?,
            (_, name) => number(action[name].as_u64()?),
        });
    }
    Some(digest("HyperliquidSignTransaction", word(action["signatureChainId"].as_str()?)?, &message))
}

fn digest(domain_name: &str, chain: Word, message: &[Word]) -> Word {
    let layout = b"EIP712Domain(string name,string version,uint256 chainId,address verifyingContract)";
    let domain = [keccak(layout), keccak(domain_name.as_bytes()), keccak(b"1"), chain, number(0)];
    keccak(&[&[0x19, 0x01][..], &keccak(domain.as_flattened()), &keccak(message.as_flattened())].concat())
}

fn keccak(bytes: &[u8]) -> Word {
    Keccak256::digest(bytes).into()
}

fn number(value: u64) -> Word {
    let mut word = [0; 32];
    word[24..].copy_from_slice(&value.to_be_bytes());
    word
}

/// Reads a number in hexadecimal. Clients leave out its leading zeros.
fn word(digits: &str) -> Option<Word> {
    let mut word = [0; 32];
    ::hex::decode_to_slice(format!("{:0>64}", digits.trim_start_matches("0x")), &mut word).ok()?;
    Some(word)
}
