//! What tokens cost. The built-in list takes tens of milliseconds to load, so it waits until it is needed.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, SystemTime};

use genai_prices::{PriceCalculation, PriceRequest, UsageKey};
use tiller_core::message::Usage;
use tiller_core::settings::{Dollars, Price, RecordSettings};
use tiller_store::database::now;
use tiller_store::{PRICE_DAY_MS as DAY_MS, Tally, tier_of};

const READ: UsageKey = UsageKey::CACHE_READ_TOKENS;
const WRITE: UsageKey = UsageKey::CACHE_WRITE_TOKENS;
const WRITE_1H: UsageKey = UsageKey::CACHE_WRITE_1H_TOKENS;

pub struct Prices {
    overrides: BTreeMap<String, Price>,
    listed: HashMap<String, Listed>,
}

impl Prices {
    pub fn new(settings: &RecordSettings) -> Self {
        Self { overrides: settings.prices.clone(), listed: HashMap::new() }
    }

    /// Starts to load the list, for a caller who has other work to do first.
    pub fn warm(self) -> Self {
        std::thread::spawn(genai_prices::Calculator::bundled);
        self
    }

    /// The US dollars that one response costs today, or `None` if that is not known.
    pub fn of_response(&mut self, model: &str, local: bool, usage: Usage) -> Option<f64> {
        self.cost(&Tally {
            at: now(),
            model,
            local,
            tier: tier_of(&usage),
            responses: 1,
            usage,
            cache_write_1h: 0,
        })
    }

    pub fn cost(&mut self, tally: &Tally<'_>) -> Option<f64> {
        let price = match self.overrides.get(tally.model) {
            Some(price) => *price,
            None if tally.local => return Some(0.0),
            None => self.listed(tally),
        };
        let Tally { usage, cache_write_1h, .. } = *tally;
        let parts = [
            (usage.input, price.input),
            (usage.cache_read, price.cache_read),
            (usage.cache_write.saturating_sub(cache_write_1h), price.cache_write),
            (cache_write_1h, price.cache_write_1h),
            (usage.output, price.output),
        ];
        let used = parts.into_iter().filter(|(tokens, _)| *tokens > 0);
        used.map(|(tokens, rate)| Some(tokens as f64 * rate?.0 / 1e6)).sum()
    }

    fn listed(&mut self, &Tally { at, model, tier, .. }: &Tally<'_>) -> Price {
        let day = at.div_euclid(DAY_MS);
        if let Some(price) = self.listed.get(model).and_then(|known| known.by_day.get(&(day, tier))) {
            return *price;
        }
        let (known, probe) = (self.listed.entry(model.into()).or_default(), Probe { model, day, tier });
        let price = probe.sample().map_or_else(Price::default, |sample| {
            *known.by_sample.entry((sample.to_bits(), tier)).or_insert_with(|| probe.price())
        });
        known.by_day.insert((day, tier), price);
        price
    }
}

/// What has been looked up for one model, each with its tier.
#[derive(Default)]
struct Listed {
    by_day: HashMap<(i64, u32), Price>,
    /// Days on which the sample costs the same have the same rates, which saves most of the look-ups.
    by_sample: HashMap<(u64, u32), Price>,
}

/// The list prices requests and shows no rates, so rates are read off made-up requests.
struct Probe<'a> {
    model: &'a str,
    day: i64,
    tier: u32,
}

impl Probe<'_> {
    fn tokens(&self) -> f64 {
        f64::from(self.tier) + 1000.0
    }

    /// Each kind of token is given as a share of the input.
    fn quote(&self, shares: &[(UsageKey, f64)]) -> Option<PriceCalculation> {
        let noon =
            SystemTime::UNIX_EPOCH + Duration::from_millis((self.day * DAY_MS + DAY_MS / 2).max(0) as u64);
        let mut usage = genai_prices::Usage::from([(UsageKey::INPUT_TOKENS, self.tokens())]);
        shares
            .iter()
            .for_each(|(kind, share)| _ = usage.insert(kind.clone(), (self.tokens() * share).round()));
        // Every error means that the list has no such price.
        genai_prices::calculate(&PriceRequest::new(self.model, &usage).with_timestamp(noon)).ok()
    }

    /// The cost of a request with every kind of token. The list also holds models that it has no price for.
    fn sample(&self) -> Option<f64> {
        let shares = [(READ, 0.43), (WRITE, 0.31), (WRITE_1H, 0.13), (UsageKey::OUTPUT_TOKENS, 0.07)];
        Some(self.quote(&shares)?.total_price).filter(|dollars| *dollars > 0.0)
    }

    fn price(&self) -> Price {
        let rate = |dollars: f64| Dollars(dollars / self.tokens() * 1e6);
        let input = |shares: &[_]| self.quote(shares).map(|quote| rate(quote.input_price));
        Price {
            input: input(&[]),
            cache_read: input(&[(READ, 1.0)]),
            cache_write: input(&[(WRITE, 1.0)]),
            cache_write_1h: input(&[(WRITE, 1.0), (WRITE_1H, 1.0)]),
            output: self.quote(&[(UsageKey::OUTPUT_TOKENS, 1.0)]).map(|quote| rate(quote.output_price)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_prompt_costs_more_a_local_model_nothing_and_an_unknown_one_is_unknown() {
        let mut prices = Prices::new(&RecordSettings::default());
        let mut cents = |model, local, input| {
            let usage = Usage { input, cache_read: 100_000, cache_write: 0, output: 20_000 };
            prices.of_response(model, local, usage).map(|dollars| (dollars * 100.0).round())
        };

        assert_eq!(cents("claude-sonnet-4-5-20250929", false, 100_000), Some(30.0 + 3.0 + 30.0));
        assert_eq!(cents("claude-sonnet-4-5-20250929", false, 200_000), Some(120.0 + 6.0 + 45.0));
        assert_eq!(cents("claude-sonnet-4-5-20250929", true, 100_000), Some(0.0));
        assert_eq!(cents("my-finetune", false, 100_000), None);
    }
}
