//! The tokens, and runs of tokens, that end a repeat. A token is classified when it is first seen,
//! since going through a whole vocabulary would slow the start of every sequence.

use std::collections::{BTreeMap, BTreeSet};
use wasmsample::{Result, Token, TokenOrText};

// The first two are llama.cpp's limits.
const MAX_BYTES: usize = 40;
const MAX_TAIL: usize = 20;
const MAX_TEXTS: usize = 256;
/// Stands for each token that ends generation.
const ENDINGS: &str = "<eos>";

#[derive(Default)]
pub struct Breakers {
    ids: BTreeSet<Token>,
    texts: Vec<String>,
    /// Each proper prefix of a text, with the tokens of the remainder.
    splits: Vec<(Vec<u8>, Vec<Token>)>,
    classified: BTreeMap<Token, Start>,
}

/// The breakers that start in one token.
struct Start {
    /// Whether the token is or contains a complete breaker.
    whole: bool,
    /// The indices of the `splits` whose prefix the token ends with.
    partial: Vec<usize>,
}

impl Breakers {
    pub fn new(items: &[TokenOrText]) -> Result<Self> {
        let mut b = Self::default();
        for (i, item) in items.iter().enumerate() {
            let refuse = |why: &str| Err(format!("parameter \"breakers.{i}\" {why}").into());
            match item {
                &TokenOrText::Token(id)
                    if id < 0
                        || wasmsample::vocab_size().is_some_and(|size| id as usize >= size) =>
                {
                    return refuse("is outside the vocabulary");
                }
                &TokenOrText::Token(id) => {
                    b.ids.insert(id);
                }
                TokenOrText::Text(text) if text.is_empty() => return refuse("is empty"),
                TokenOrText::Text(text) if text.len() > MAX_BYTES => {
                    return refuse("is over the limit of 40 bytes");
                }
                TokenOrText::Text(_) if b.texts.len() == MAX_TEXTS => {
                    return refuse("is over the limit of 256 texts");
                }
                TokenOrText::Text(_) if wasmsample::piece(0).is_none() => {
                    return refuse("is a text");
                }
                TokenOrText::Text(text) => b.texts.push(text.clone()),
            }
        }
        for text in b.texts.iter().filter(|&text| text != ENDINGS) {
            for (cut, _) in text.char_indices().skip(1) {
                let mut tail = wasmsample::tokenize(&text[cut..], false).unwrap_or_default();
                tail.truncate(MAX_TAIL);
                b.splits.push((text.as_bytes()[..cut].to_vec(), tail));
            }
        }
        Ok(b)
    }

    fn classify(&mut self, token: Token) -> &Start {
        self.classified.entry(token).or_insert_with(|| {
            let piece = wasmsample::piece(token).unwrap_or_default();
            let is_contained = |text: &String| {
                piece.windows(text.len()).any(|part| part == text.as_bytes())
                    || text == ENDINGS && wasmsample::token_flags(token).ends_generation
            };
            let partial = (0..self.splits.len()).filter(|&i| piece.ends_with(&self.splits[i].0));
            Start {
                whole: self.ids.contains(&token) || self.texts.iter().any(is_contained),
                partial: partial.collect(),
            }
        })
    }

    pub fn contains_breaker(&mut self, token: Token) -> bool {
        self.classify(token).whole
    }

    /// Counts the tokens after the breaker that starts latest. It may stop looking at `enough`.
    pub fn tokens_since_last(&mut self, tokens: &[Token], enough: usize) -> usize {
        if self.texts.is_empty() && self.ids.is_empty() {
            return tokens.len();
        }
        for (i, &token) in tokens.iter().enumerate().rev().take(enough + MAX_TAIL) {
            let after = &tokens[i + 1..];
            let whole = self.classify(token).whole.then_some(0);
            let tails = self.classified[&token].partial.iter().map(|&split| &self.splits[split].1);
            let longest_tail = tails.filter(|tail| after.starts_with(tail)).map(Vec::len).max();
            if let Some(length) = longest_tail.or(whole) {
                return after.len() - length;
            }
        }
        tokens.len()
    }
}
