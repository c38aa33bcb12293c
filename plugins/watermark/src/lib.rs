//! A green-list watermark (Kirchenbauer et al., arXiv:2301.10226).
//!
//! Texts that were marked must stay detectable, so which tokens are green may never change.

use std::hash::Hasher;
use wasmsample::{Candidates, Result, Sampler, Stateful, Token};

wasmsample::params! {
    struct Watermark {
        /// the secret, which detecting needs too; make it long and random
        #[param(minLength = 1, writeOnly = true)]
        key: String,
        /// the share of tokens that are green at each step
        #[param(default = 0.25, minimum = 0.01, maximum = 0.99)]
        gamma: f64,
        /// what a green token's logit gains; more is easier to detect, and changes the text more
        #[param(default = 2, minimum = 0.01, maximum = 100)]
        delta: f32,
        /// how many of the last tokens pick the green ones; more is harder to forge, and easier to edit away
        #[param(default = 1, minimum = 1, maximum = 8)]
        context: usize,

        secret: [u64; 2],
        recent: Vec<Token>,
    }
}

#[allow(deprecated)] // unlike its replacement, it is promised to stay SipHash-2-4
fn sip_hash(key: [u64; 2], bytes: &[u8]) -> u64 {
    let mut hasher = std::hash::SipHasher::new_with_keys(key[0], key[1]);
    hasher.write(bytes);
    hasher.finish()
}

/// A green list needs a hash of every token, so this hash is one that vectorises. Each list has its
/// own seed.
fn scramble(seed: u64, id: u32) -> u32 {
    let x = (id ^ seed as u32).wrapping_mul(0x9e37_79b1);
    let x = (x ^ x >> 15).wrapping_add((seed >> 32) as u32).wrapping_mul(0x85eb_ca6b);
    (x ^ x >> 13).wrapping_mul(0xc2b2_ae35)
}

impl Sampler for Watermark {
    const NAME: &str = "watermark";
    const VERSION: &str = "1";
    const DESCRIPTION: &str = "Favours a secret share of the tokens, chosen afresh by the last ones, \
        so that `wasmsample watermark detect` can tell the text.";

    fn start(&mut self) -> Result {
        self.secret = [0, 1].map(|half| sip_hash([half, 0], self.key.as_bytes()));
        Ok(())
    }

    fn apply(&mut self, c: &mut Candidates) -> Result {
        let mut context = Vec::new();
        self.save(&mut context);
        let seed = sip_hash(self.secret, &context);
        let bound = (self.gamma * f64::from(u32::MAX)) as u32;
        let delta = self.delta;
        let gain = |id: u32| if scramble(seed, id) < bound { delta } else { 0.0 };
        if wasmsample::vocab_size() == Some(c.len() - c.omitted()) {
            for (id, logit) in c.logits().iter_mut().enumerate() {
                *logit += gain(id as u32);
            }
        } else {
            for record in c.edit() {
                record.logit += gain(record.id as u32);
            }
        }
        Ok(())
    }
}

impl Stateful for Watermark {
    fn reset(&mut self) {
        self.recent.clear();
    }

    fn save(&self, state: &mut Vec<u8>) {
        wasmsample::save_tokens(state, &self.recent);
    }

    fn restore(&mut self, state: &[u8]) -> Result {
        self.recent.extend(wasmsample::saved_tokens(state));
        Ok(())
    }

    fn accept(&mut self, token: Token, _from_prompt: bool) -> Result {
        if self.recent.len() == self.context {
            self.recent.remove(0);
        }
        self.recent.push(token);
        Ok(())
    }
}

wasmsample::export!(Watermark, stateful);
