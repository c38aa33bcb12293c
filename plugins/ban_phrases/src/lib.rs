//! Bans phrases. Many sequences of tokens spell a phrase, and most texts that start like it go on
//! differently. So this plugin bans nothing in advance. It reads the text, and takes a phrase back
//! once it is complete.

use std::collections::BTreeMap;
use wasmsample::{Candidates, Result, Sampler, Stateful, Token};

wasmsample::params! {
    struct BanPhrases {
        /// texts that never appear, even within a word
        #[param(maxItems = 100000, examples = [["testament to"]])]
        phrases: Vec<String>,
        /// whether capitals and small letters are alike
        #[param(default = true)]
        ignore_case: bool,

        /// A trie of the phrases read backwards: a node and a character lead to a node. The root is 0.
        edges: BTreeMap<(u32, char), u32>,
        /// By node: whether a phrase starts there.
        starts: Vec<bool>,
        /// How many bytes of text can hold part of a phrase that is not yet complete.
        window: usize,

        text: Vec<u8>,
        /// By byte of the text: the number of the token that it came from.
        origins: Vec<i32>,
        tokens: i32,
    }
}

const MAX_CHARACTERS: usize = 256;

/// Calls `each` with the characters that stand for `c` in a comparison.
fn fold(c: char, ignore_case: bool, mut each: impl FnMut(char)) {
    match c {
        _ if !ignore_case => each(c),
        'ς' => each('σ'), // both are the small Σ
        _ => c.to_lowercase().for_each(each),
    }
}

/// The length of a text, less a last character whose other bytes may yet come.
fn complete_length(text: &[u8]) -> usize {
    let rest = text.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
    let unfinished = str::from_utf8(rest).is_err_and(|error| error.error_len().is_none());
    text.len() - if unfinished { rest.len() } else { 0 }
}

impl BanPhrases {
    /// The text as a reader gets it, with the byte at which each character starts.
    fn characters(&self) -> Vec<(char, usize)> {
        let mut all = Vec::with_capacity(self.text.len());
        let mut at = 0;
        for chunk in self.text[..complete_length(&self.text)].utf8_chunks() {
            for (offset, c) in chunk.valid().char_indices() {
                fold(c, self.ignore_case, |c| all.push((c, at + offset)));
            }
            at += chunk.valid().len();
            if !chunk.invalid().is_empty() {
                all.push((char::REPLACEMENT_CHARACTER, at));
            }
            at += chunk.invalid().len();
        }
        all
    }

    /// If these characters end with a phrase, the byte at which the longest such phrase starts.
    fn phrase_start(&self, characters: &[(char, usize)]) -> Option<usize> {
        let mut node = 0;
        let mut start = None;
        for &(c, at) in characters.iter().rev() {
            let Some(&next) = self.edges.get(&(node, c)) else { break };
            node = next;
            if self.starts[node as usize] {
                start = Some(at);
            }
        }
        start
    }
}

impl Sampler for BanPhrases {
    const NAME: &str = "ban_phrases";
    const VERSION: &str = "1";
    const DESCRIPTION: &str = "Keeps phrases out of the text, however they are tokenised, \
        by taking one back as soon as it is whole. \
        It needs a host that can rewind, and may stand anywhere in the chain.";
    const REWIND: usize = 16;

    fn start(&mut self) -> Result {
        self.starts.push(false);
        for (i, phrase) in std::mem::take(&mut self.phrases).iter().enumerate() {
            if !(1..=MAX_CHARACTERS).contains(&phrase.chars().count()) {
                return Err(format!(
                    "parameter \"phrases.{i}\" must have from 1 to {MAX_CHARACTERS} characters"
                )
                .into());
            }
            let mut folded = Vec::new();
            phrase.chars().for_each(|c| fold(c, self.ignore_case, |c| folded.push(c)));
            let mut node = 0;
            for &c in folded.iter().rev() {
                node = *self.edges.entry((node, c)).or_insert_with(|| {
                    self.starts.push(false);
                    self.starts.len() as u32 - 1
                });
            }
            self.starts[node as usize] = true;
            self.window = self.window.max(4 * (folded.len() + 1));
        }
        if wasmsample::piece(0).is_none() {
            return Err("it reads text".into()); // the host adds that it has no model
        }
        Ok(())
    }

    fn apply(&mut self, _: &mut Candidates) -> Result {
        Ok(())
    }
}

impl Stateful for BanPhrases {
    fn reset(&mut self) {
        self.text.clear();
        self.origins.clear();
        self.tokens = 0;
    }

    fn save(&self, state: &mut Vec<u8>) {
        wasmsample::save_tokens(state, &[self.tokens]);
        wasmsample::save_tokens(state, &self.origins);
        state.extend_from_slice(&self.text);
    }

    fn restore(&mut self, state: &[u8]) -> Result {
        // After the 4 bytes of `tokens`, each byte of text takes 5: its origin and itself.
        let text_length = state.len().saturating_sub(4) / 5;
        let (numbers, text) = state.split_at(state.len() - text_length);
        let mut numbers = wasmsample::saved_tokens(numbers);
        self.tokens = numbers.next().ok_or("the state is too short")?;
        self.origins.extend(numbers);
        self.text.extend_from_slice(text);
        Ok(())
    }

    fn accept(&mut self, token: Token, from_prompt: bool) -> Result {
        self.tokens += 1;
        let flags = wasmsample::token_flags(token);
        if (flags.control || flags.ends_generation) && !from_prompt {
            return Ok(()); // a reader does not see it, so it does not interrupt a phrase
        }
        // An incomplete character lies within the last 4 bytes.
        let tail = self.text.len().saturating_sub(4);
        let checked = tail + complete_length(&self.text[tail..]);
        self.text.extend(wasmsample::piece(token).unwrap_or_default());
        self.origins.resize(self.text.len(), self.tokens);
        if !from_prompt {
            let all = self.characters();
            let new = all.partition_point(|&(_, at)| at < checked);
            let starts = (new..all.len()).filter_map(|last| self.phrase_start(&all[..=last]));
            if let Some(start) = starts.min() {
                // A phrase may be longer than REWIND, but banning a later token breaks it too.
                let phrase_tokens = (self.tokens - self.origins[start] + 1) as usize;
                wasmsample::rewind(Self::REWIND.min(phrase_tokens));
            }
        }
        let old = self.text.len().saturating_sub(self.window);
        self.text.drain(..old);
        self.origins.drain(..old);
        Ok(())
    }
}

wasmsample::export!(BanPhrases, stateful);
