//! The limits of each operation, and its behaviour on damaged input. The e2e tests compare results with Node's.

use std::sync::atomic::AtomicBool;

use serde_json::{Value, json};
use tenon_crypto::{CryptoRequest, Result};

const SEED: &[u8] = &[7; 32];

fn run_unless(is_cancelled: bool, request: &Value, inputs: &[&[u8]]) -> Result<Vec<Vec<u8>>> {
    let request: CryptoRequest = serde_json::from_str(&request.to_string()).unwrap();
    request.run(&Vec::from_iter(inputs.iter().map(|input| input.to_vec())), &AtomicBool::new(is_cancelled))
}

fn run(request: &Value, inputs: &[&[u8]]) -> Result<Vec<Vec<u8>>> {
    run_unless(false, request, inputs)
}

#[track_caller]
fn output(request: Value, inputs: &[&[u8]]) -> Vec<u8> {
    run(&request, inputs).unwrap().remove(0)
}

fn new_key(key_type: &str) -> Value {
    json!({"generate_key": {"type": key_type, "bits": 1024}})
}

#[test]
fn a_hash_goes_on_from_its_state() {
    for hash in ["md5", "sha1", "sha256", "sha384", "sha512-256", "sha3-256"] {
        let state = output(json!({"absorb": {"hash": hash}}), &[&[1; 200]]);
        let digest = |inputs: &[&[u8]]| output(json!({"digest": {"hash": hash}}), inputs);
        assert_eq!(digest(&[&[1; 100], &state]), digest(&[&[1; 300]]), "{hash}");
    }
}

#[test]
fn gcm_gives_the_vector_of_its_specification_whole_and_in_parts() {
    let (key, iv) = (&[0; 16], &[0; 12]);
    let gcm = |decrypt| json!({"aes": {"mode": "gcm", "decrypt": decrypt, "tag_bytes": 16}});
    let sealed = output(gcm(false), &[key, &[0; 16], iv]);
    assert_eq!(hex::encode(&sealed), "0388dace60b6a392f328c2b971b2fe78ab6e47d42cec13bdf53a67b21257bddf");
    assert_eq!(
        output(json!({"aes": {"mode": "gcm_part", "offset": 5}}), &[key, &[0; 11], iv]),
        sealed[5..16]
    );
    assert_eq!(output(gcm(true), &[key, &sealed, iv]), [0; 16]);
    for bit in 0..sealed.len() * 8 {
        let mut forged = sealed.clone();
        forged[bit / 8] ^= 1 << (bit % 8);
        assert!(run(&gcm(true), &[key, &forged, iv]).is_err(), "bit {bit}");
    }
}

#[test]
fn a_counter_wraps_within_its_bits_and_never_repeats() {
    let ctr = json!({"aes": {"mode": "ctr", "counter_bits": 2, "offset": 0}});
    let counters = [0xfe, 0xff, 0xfc, 0xfd].map(|last| [&[0xff; 15][..], &[last]].concat());
    let ecb = json!({"aes": {"mode": "ecb", "decrypt": false, "padding": false}});
    assert_eq!(
        output(ctr.clone(), &[SEED, &[0; 64], &counters[0]]),
        output(ecb, &[SEED, &counters.concat()])
    );
    assert!(run(&ctr, &[SEED, &[0; 65], &counters[0]]).unwrap_err().contains("repeat"));
}

#[test]
fn a_key_depends_on_its_seed_alone() {
    for key_type in ["RSA", "P-256", "P-384", "P-521", "Ed25519", "X25519"] {
        let [first, again, other] =
            [SEED, SEED, &[8; 32]].map(|seed| run(&new_key(key_type), &[seed]).unwrap());
        assert!(first == again && first != other, "{key_type}");
        assert!(run(&new_key(key_type), &[]).unwrap_err().contains("seed"), "{key_type}");
        assert!(run_unless(true, &new_key(key_type), &[SEED]).is_err(), "{key_type}");
    }
}

#[test]
fn work_past_a_limit_is_refused() {
    for (request, cause) in [
        (json!({"pbkdf2": {"hash": "sha256", "iterations": 10_000_001, "length": 32}}), "at most 10000000"),
        (json!({"pbkdf2": {"hash": "sha256", "iterations": 6_000_000, "length": 33}}), "at most 5000000"),
        (json!({"pbkdf2": {"hash": "sha256", "iterations": 1, "length": u64::MAX}}), "at most 65536"),
        (json!({"scrypt": {"n": 1 << 21, "r": 8, "p": 1, "length": 32}}), "lower them"),
        (json!({"scrypt": {"n": 2, "r": u32::MAX, "p": u32::MAX, "length": 32}}), "lower them"),
        (json!({"scrypt": {"n": 1000, "r": 8, "p": 1, "length": 32}}), "power of two"),
        (json!({"generate_key": {"type": "RSA", "bits": 16384}}), "4096 bits"),
        (json!({"generate_key": {"type": "RSA", "exponent": 65536}}), "odd"),
    ] {
        let error = run(&request, &[SEED]).unwrap_err();
        assert!(error.contains(cause), "{request}: {error}");
    }
}

#[test]
fn damaged_keys_and_signatures_neither_panic_nor_verify() {
    let mut random = fastrand::Rng::with_seed(18);
    let mut damage = |bytes: &[u8]| {
        let mut damaged = bytes.to_vec();
        let at = random.usize(..bytes.len());
        match random.u8(..4) {
            0 => damaged.truncate(at),
            1 => damaged.insert(at, random.u8(..)),
            _ => damaged[at] ^= random.u8(1..),
        }
        damaged
    };
    let scheme = json!({"hash": "sha256", "der": true});
    let (sign, verify) = (json!({"sign": scheme}), json!({"verify": scheme}));
    for key_type in ["RSA", "P-256", "Ed25519"] {
        let [_, public, private] = &run(&new_key(key_type), &[SEED]).unwrap()[..] else { panic!() };
        let signature = output(sign.clone(), &[private, SEED, SEED]);
        let parts = run(&json!({"export_key": {"format": "parts"}}), &[private]).unwrap();
        let verifies =
            |key: &[u8], signature: &[u8]| run(&verify, &[key, SEED, signature]) == Ok(vec![vec![1]]);
        assert!(verifies(public, &signature), "{key_type}");
        for round in 0..200 {
            assert!(!verifies(public, &damage(&signature)), "{key_type}");
            if let Ok(signed) = run(&sign, &[&damage(private), SEED, SEED]) {
                assert!(signed[0] == signature || !verifies(public, &signed[0]), "{key_type}");
            }
            assert!(run(&json!({"import_key": {"format": "certificate"}}), &[&damage(public)]).is_err());
            let mut damaged: Vec<&[u8]> = parts.iter().take(5).map(Vec::as_slice).collect();
            let (index, part) = (round % damaged.len(), damage(damaged[round % damaged.len()]));
            damaged[index] = &part;
            if let Ok(key) = run(&json!({"assemble_key": {"type": key_type}}), &damaged) {
                assert_eq!(&key[2], private, "{key_type}");
            }
        }
    }
}
