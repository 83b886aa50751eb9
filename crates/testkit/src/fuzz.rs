//! Damages good inputs at random, for a parser that must take anything.
//!
//! A test run tries the same few hundred. With `TILLER_FUZZ_SECONDS`, it tries new and far longer ones for that long.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

const CASES: usize = 300;
const SCRAPS: &str =
    "\n \r\n \r \t \0 é 😀 İ \u{FEFF} \u{A0} \u{FFFD} \\ \" ' ` ( ) [ ] { } < > $ # : , - = * \\u \\ud83d";
const NUMBERS: &str =
    "0 -1 1.5 1e999 4294967296 9223372036854775807 18446744073709551615 99999999999999999999 null";

pub struct Mutants {
    seeds: Vec<String>,
    random: fastrand::Rng,
    made: usize,
    hunt_ends: Option<Instant>,
}

impl Mutants {
    pub fn of(seeds: impl IntoIterator<Item: ToString>) -> Self {
        let seconds = std::env::var("TILLER_FUZZ_SECONDS").ok().map(|seconds| seconds.parse().unwrap());
        Self {
            seeds: seeds.into_iter().map(|seed| seed.to_string()).collect(),
            random: seconds.map_or(fastrand::Rng::with_seed(1), |_| fastrand::Rng::new()),
            made: 0,
            hunt_ends: seconds.map(|seconds| Instant::now() + Duration::from_secs(seconds)),
        }
    }

    /// Fails with the input, made as short as it can be, if `check` panics. Prints the slowest.
    pub fn try_each(self, check: impl Fn(&str)) {
        let fails = |input: &str| catch_unwind(AssertUnwindSafe(|| check(input))).is_err();
        let (mut count, mut slowest) = (0, (Duration::ZERO, String::new()));
        for input in self {
            let started = Instant::now();
            assert!(!fails(&input), "it fails on {:?}", shortened(input, fails));
            (count, slowest) = (count + 1, slowest.max((started.elapsed(), input)));
        }
        let (time, input) = slowest;
        println!(
            "{count} inputs. The slowest took {time:.0?} for {} bytes: {:.400}",
            input.len(),
            format!("{input:?}")
        );
    }

    fn range(&mut self, text: &str) -> std::ops::Range<usize> {
        let start = text.floor_char_boundary(self.random.usize(..=text.len()));
        let most = 1 << self.random.u8(..7);
        start..text.ceil_char_boundary(start + self.random.usize(..=most))
    }

    fn seed(&mut self) -> String {
        self.random.choice(&self.seeds).unwrap().clone()
    }

    fn one_of(&mut self, words: &'static str) -> &'static str {
        self.random.choice(words.split(' ').collect::<Vec<_>>()).unwrap()
    }

    fn damage(&mut self, text: &mut String) {
        let range = self.range(text);
        match self.random.u8(..6) {
            0 => text.replace_range(range, ""),
            1 => text.insert_str(range.start, self.one_of(SCRAPS)),
            2 => text.truncate(range.end),
            3 if let Some(digit) = text[range.start..].find(|c: char| c.is_ascii_digit()) => {
                let start = range.start + digit;
                let end = text.len() - text[start..].trim_start_matches(|c: char| c.is_ascii_digit()).len();
                text.replace_range(start..end, self.one_of(NUMBERS));
            }
            _ => {
                let other = self.seed();
                let part = &other[self.range(&other)];
                text.replace_range(if self.random.bool() { range } else { range.start..range.start }, part);
            }
        }
    }

    /// Repeats a part many times, which shows deep recursion, and work that grows faster than the text.
    fn inflate(&mut self, text: &mut String) {
        let (range, bytes) = (self.range(text), if self.hunt_ends.is_some() { 1 << 16 } else { 1 << 10 });
        let more = text[range.clone()].repeat(bytes / range.len().max(1));
        text.insert_str(range.start, &more);
    }
}

impl Iterator for Mutants {
    type Item = String;

    fn next(&mut self) -> Option<String> {
        self.made += 1;
        if self.hunt_ends.map_or(self.made > CASES, |end| Instant::now() > end) {
            return None;
        }
        let mut text = self.seed();
        (0..self.random.u8(1..=4)).for_each(|_| self.damage(&mut text));
        if self.random.u8(..100) == 0 {
            self.inflate(&mut text);
        }
        Some(text)
    }
}

fn shortened(mut input: String, fails: impl Fn(&str) -> bool) -> String {
    for step in (0..input.len().max(1).ilog2()).rev().map(|power| 1 << power) {
        let mut start = 0;
        while start < input.len().min(step << 8) {
            let end = input.ceil_char_boundary(start + step);
            let shorter = [&input[..start], &input[end..]].concat();
            if fails(&shorter) { input = shorter } else { start = end }
        }
    }
    input
}
