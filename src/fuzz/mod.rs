//! Damaged input for each reader of ours. `FUZZ_SECONDS` makes the quick, seeded run a long one, and `SEED` starts it
//! elsewhere. `make fuzz` sets both, and caps the memory.

mod import;
mod specs;

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

use fastrand::Rng;

const ROUNDS_IN_CI: u64 = 2000;
const LONGEST_INPUT: usize = 1 << 20;
/// Only a long run looks at the clock.
const SLOWEST_ROUND: Duration = Duration::from_secs(10);

/// `read` says whether the input got past the first refusal. A target in which too few do tests nothing.
fn fuzz(samples: &[&str], scraps: &[&str], read: impl Fn(&str, &mut Rng) -> bool) {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    let (first, end) = (
        number("SEED").unwrap_or(0),
        number("FUZZ_SECONDS").map(|it| Instant::now() + Duration::from_secs(it)),
    );
    let target = std::thread::current().name().unwrap_or_default().to_owned();
    // A run that is out of memory or stack cannot say anything, so the seed is on record before each round.
    let seeds = std::env::var("FUZZ_LOG")
        .ok()
        .map(|folder| File::create(format!("{folder}/{target}")).unwrap());
    let (mut rounds, mut accepted) = (0, 0);
    while end.map_or(rounds < ROUNDS_IN_CI, |end| Instant::now() < end) {
        let (seed, started) = (first + rounds, Instant::now());
        seeds
            .iter()
            .for_each(|file| file.write_all_at(format!("SEED={seed}\n").as_bytes(), 0).unwrap());
        let mut rng = Rng::with_seed(seed);
        let text = damaged(samples, scraps, &mut rng);
        if rounds == 0 && end.is_some() {
            println!(
                "{target} starts with {} bytes: {:?}",
                text.len(),
                crate::text::cut(&text, 600)
            );
        }
        let shown = || format!("SEED={seed}: {:?}", crate::text::cut(&text, 600));
        let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| read(&text, &mut rng)));
        accepted += u64::from(result.unwrap_or_else(|_| panic!("{}", shown())));
        assert!(
            end.is_none() || started.elapsed() < SLOWEST_ROUND,
            "too slow: {}",
            shown()
        );
        rounds += 1;
    }

    println!("{target}: {rounds} inputs, of which {accepted} were read to the end");
    assert!(accepted * 10 > rounds);
}

fn damaged(samples: &[&str], scraps: &[&str], rng: &mut Rng) -> String {
    let mut text = (*rng.choice(samples).unwrap()).to_owned();
    for _ in 0..rng.usize(1..5) {
        let start = text.floor_char_boundary(rng.usize(..=text.len()));
        let end = text.floor_char_boundary(start + rng.usize(..8));
        let (one, other) = (rng.choice(scraps).unwrap(), rng.choice(scraps).unwrap());
        // Depth and size come from repeats, of which a few are very many.
        let times = if rng.u8(..100) == 0 {
            rng.usize(..30_000)
        } else {
            rng.usize(..12)
        };
        let patch = match rng.u8(..8) {
            0 => text[start..text.floor_char_boundary(start + rng.usize(..60))].repeat(times),
            1 => one.repeat(times) + &other.repeat(times),
            2 => format!("{one}{other}").repeat(times),
            3 => rng.char(..'\u{300}').to_string(),
            _ => (*one).to_owned(),
        };
        text.replace_range(start..end, &patch);
        text.truncate(text.floor_char_boundary(LONGEST_INPUT));
    }
    text
}
