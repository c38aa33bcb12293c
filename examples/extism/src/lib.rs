//! A presence penalty on Extism's Rust PDK: it lowers each token that is among the last 64.

use extism_pdk::{config, plugin_fn, FnResult};
use std::sync::Mutex;

const WINDOW: usize = 64;
const HEADER: usize = 16; // size, selected, flags, omitted
const FLAGS: usize = 8; // the offset of the flags in the header
const RECORD: usize = 12; // id, logit, p

struct State {
    penalty: f32,
    recent: Vec<i32>,
}

static STATE: Mutex<State> = Mutex::new(State { penalty: 0.0, recent: Vec::new() });

fn word(bytes: &[u8], at: usize) -> [u8; 4] {
    [bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]]
}

#[plugin_fn]
pub fn sampler_name() -> FnResult<&'static str> {
    Ok("presence")
}

#[plugin_fn]
pub fn sampler_describe() -> FnResult<&'static str> {
    Ok(r#"{"selects": false, "params": {"properties": {
        "presence": {"type": "number", "default": 1, "description": "what a recent token's logit loses"}
    }}}"#)
}

#[plugin_fn]
pub fn sampler_init(saved: Vec<u8>) -> FnResult<()> {
    *STATE.lock().unwrap() = State {
        penalty: config::get("presence")?.unwrap_or_default().parse()?,
        recent: saved.chunks_exact(4).map(|bytes| i32::from_le_bytes(word(bytes, 0))).collect(),
    };
    Ok(())
}

#[plugin_fn]
pub fn sampler_apply(mut buffer: Vec<u8>) -> FnResult<Vec<u8>> {
    let state = STATE.lock().unwrap();
    buffer[FLAGS] = 0; // lowering logits may leave the records unsorted
    for record in buffer[HEADER..].chunks_exact_mut(RECORD) {
        if state.recent.contains(&i32::from_le_bytes(word(record, 0))) {
            let logit = f32::from_le_bytes(word(record, 4)) - state.penalty;
            record[4..8].copy_from_slice(&logit.to_le_bytes());
        }
    }
    Ok(buffer)
}

#[plugin_fn]
pub fn sampler_accept(input: Vec<u8>) -> FnResult<()> {
    let recent = &mut STATE.lock().unwrap().recent;
    if recent.len() == WINDOW {
        recent.remove(0);
    }
    recent.push(i32::from_le_bytes(word(&input, 0)));
    Ok(())
}

#[plugin_fn]
pub fn sampler_reset() -> FnResult<()> {
    STATE.lock().unwrap().recent.clear();
    Ok(())
}

#[plugin_fn]
pub fn sampler_clone() -> FnResult<Vec<u8>> {
    Ok(STATE.lock().unwrap().recent.iter().flat_map(|token| token.to_le_bytes()).collect())
}
