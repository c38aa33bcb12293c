//! DRY (don't repeat yourself). It works from the history, and touches only the logits that it lowers.

mod breakers;

use breakers::Breakers;
use std::collections::BTreeMap;
use wasmsample::{Candidates, Result, Sampler, Stateful, Token, TokenOrText};

wasmsample::params! {
    struct Dry {
        /// strength, such as 0.8; 0 changes nothing
        #[param()]
        multiplier: f32,
        /// how fast the penalty grows with length
        #[param(default = 1.75, minimum = 1)]
        base: f32,
        /// shorter repeats go unpenalised
        #[param(default = 2, minimum = 0)]
        allowed_length: usize,
        /// how many recent tokens count; -1 is all, 0 is none
        #[param(default = -1, minimum = -1)]
        last_n: i32,
        /// a repeat does not reach back past these; a text may span tokens
        #[param(default = ["\n", ":", "\"", "*"])]
        breakers: Vec<TokenOrText>,

        parsed_breakers: Breakers,
        history: Vec<Token>,
        matches: Vec<usize>,
    }
}

impl Dry {
    /// Where the tokens that count start in the history.
    fn oldest(&self) -> usize {
        usize::try_from(self.last_n).map_or(0, |n| self.history.len().saturating_sub(n))
    }

    /// Finds the longest repeat that each token would extend.
    ///
    /// Comparing afresh at each position is quadratic on a text that loops. This is the Z algorithm,
    /// run backwards: inside a known match, a position starts from the length that was found at the
    /// corresponding position of the suffix.
    fn repeats(&mut self) -> BTreeMap<Token, usize> {
        let tokens = &self.history[self.oldest()..];
        let mut longest = BTreeMap::new();
        let Some((&newest, earlier)) = tokens.split_last() else {
            return longest;
        };
        if self.allowed_length == 0 {
            longest.extend(tokens[1..].iter().map(|&token| (token, 0)));
        }
        self.matches.resize(tokens.len(), 0);
        // The known match that reaches furthest is from..to, counted back from the end.
        let (mut from, mut to) = (0, 0);
        let last = earlier.len();
        let mut end = last;
        while let Some(position) = last_index(&earlier[..end], newest) {
            let back = last - position;
            let mut length = if back < to { self.matches[back - from].min(to - back) } else { 1 };
            while length <= position && tokens[last - length] == tokens[position - length] {
                length += 1;
            }
            if back + length > to {
                (from, to) = (back, back + length);
            }
            if length >= self.allowed_length {
                let known = longest.entry(tokens[position + 1]).or_insert(0);
                *known = length.max(*known);
            }
            self.matches[back] = length;
            end = position;
        }
        longest
    }

    fn penalty(&self, mut excess: usize) -> f32 {
        const LOG_OF_MAX: f32 = 88.72284;
        if self.base > 1.000001 {
            excess = excess.min((LOG_OF_MAX / f64::from(self.base).ln() as f32) as usize);
        }
        let penalty = f64::from(self.multiplier) * f64::from(self.base).powf(excess as f64);
        (penalty as f32).clamp(f32::MIN, f32::MAX)
    }
}

/// Finds the last index of a token. It first skips whole blocks, testing each with no early exit,
/// which the compiler turns into vector comparisons.
fn last_index(tokens: &[Token], wanted: Token) -> Option<usize> {
    let (_, blocks) = tokens.as_rchunks::<16>();
    let clear = blocks
        .iter()
        .rev()
        .take_while(|block| !block.iter().fold(false, |any, &t| any | (t == wanted)));
    tokens[..tokens.len() - 16 * clear.count()].iter().rposition(|&token| token == wanted)
}

impl Sampler for Dry {
    const NAME: &str = "dry";
    const VERSION: &str = "1";
    const DESCRIPTION: &str =
        "Lowers each token that would extend a repeat, the more the longer that is.";

    fn start(&mut self) -> Result {
        self.parsed_breakers = Breakers::new(&self.breakers)?;
        Ok(())
    }

    fn apply(&mut self, c: &mut Candidates) -> Result {
        if self.multiplier == 0.0 {
            return Ok(());
        }
        let repeats = self.repeats();
        let Some(&longest) = repeats.values().max() else {
            return Ok(());
        };
        let oldest = self.oldest();
        let limit = self.parsed_breakers.tokens_since_last(&self.history[oldest..], longest);
        for (token, length) in repeats {
            if length.min(limit) < self.allowed_length
                || self.parsed_breakers.contains_breaker(token)
            {
                continue;
            }
            let mut delta = -self.penalty(length.min(limit) - self.allowed_length);
            if delta < -1e30 {
                // Keep the sum finite, since an overflow would ban the token.
                delta = delta.max(f32::MIN - c.logit(token).clamp(f32::MIN, 0.0));
            }
            c.bias(token, delta);
        }
        Ok(())
    }
}

impl Stateful for Dry {
    fn reset(&mut self) {
        self.history.clear();
    }

    fn save(&self, state: &mut Vec<u8>) {
        wasmsample::save_tokens(state, &self.history[self.oldest()..]);
    }

    fn restore(&mut self, state: &[u8]) -> Result {
        self.history.extend(wasmsample::saved_tokens(state));
        Ok(())
    }

    fn accept(&mut self, token: Token, _from_prompt: bool) -> Result {
        if self.oldest() > self.history.len() / 2 {
            self.history.drain(..self.oldest());
        }
        self.history.push(token);
        Ok(())
    }
}

wasmsample::export!(Dry, stateful);
