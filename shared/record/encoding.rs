//! HdrHistogram's compressed V2 encoding, in base64.
//!
//! The hdrhistogram crate writes it. Reading is done here, because that crate inflates without a
//! limit and allocates whatever the header asks for, and records come from other people.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hdrhistogram::Histogram;
use hdrhistogram::serialization::{Serializer, V2DeflateSerializer};
use std::io::Read;

pub const DIGITS: u8 = 3;
/// With three digits, values below 2^11 have a bin each, and bins double in width from there.
const EXACT_BITS: u32 = 11;
const LARGEST: u64 = 1 << 62;
const COMPRESSED_COOKIE: u64 = 0x1c84_9314;
const PLAIN_COOKIE: u64 = 0x1c84_9313;
const HEADER_BYTES: usize = 40;
/// Twice what a histogram of ours would take with every bin at its largest count.
pub const MOST_INFLATED_BYTES: usize = 1 << 20;

/// Values with their counts.
pub type Bins = Vec<(u64, u64)>;

/// What is wrong with a text that does not decode.
type Damage = &'static str;

const CUT_SHORT: Damage = "it is cut short";

pub fn middle_of_bin(value: u64) -> u64 {
    let value = value.min(LARGEST - 1);
    let width_bits = (u64::BITS - value.leading_zeros()).saturating_sub(EXACT_BITS);
    (value >> width_bits << width_bits) + (1 << width_bits) / 2
}

/// `None` if there is nothing in `bins`.
pub fn to_histogram(bins: &[(u64, u64)]) -> Option<Histogram<u64>> {
    let highest = bins.iter().map(|(value, _)| *value).max()?;
    let mut histogram = Histogram::new_with_max(highest.max(2), DIGITS).ok()?;
    for (value, count) in bins {
        histogram.record_n(*value, *count).ok()?;
    }
    Some(histogram)
}

pub fn encode(bins: &[(u64, u64)]) -> Option<String> {
    let mut bytes = Vec::new();
    V2DeflateSerializer::new()
        .serialize(&to_histogram(bins)?, &mut bytes)
        .ok()?;
    Some(STANDARD.encode(bytes))
}

fn big_endian(bytes: &[u8], at: usize, length: usize) -> Result<u64, Damage> {
    Ok(bytes
        .get(at..at + length)
        .ok_or(CUT_SHORT)?
        .iter()
        .fold(0, |number, byte| number << 8 | u64::from(*byte)))
}

fn inflate(text: &str) -> Result<Vec<u8>, Damage> {
    let bytes = STANDARD.decode(text).map_err(|_| "it is not base64")?;
    if big_endian(&bytes, 0, 4)? != COMPRESSED_COOKIE {
        return Err("it is not a compressed V2 HdrHistogram");
    }
    if big_endian(&bytes, 4, 4)? != bytes.len() as u64 - 8 {
        return Err("its length is not the one that it states");
    }
    let mut plain = Vec::with_capacity((bytes.len() * 4).min(MOST_INFLATED_BYTES));
    let mut inflater =
        flate2::bufread::ZlibDecoder::new(&bytes[8..]).take(MOST_INFLATED_BYTES as u64 + 1);
    inflater
        .read_to_end(&mut plain)
        .map_err(|_| "its compressed data is corrupt")?;
    if plain.len() > MOST_INFLATED_BYTES {
        Err("it inflates past the limit of 1 MiB")
    } else {
        Ok(plain)
    }
}

/// A zigzag LEB128 number, whose ninth byte has no continuation bit.
fn next_number(bytes: &mut std::slice::Iter<u8>) -> Result<i64, Damage> {
    let mut zigzag = 0u64;
    for position in 0..9 {
        let byte = u64::from(*bytes.next().ok_or(CUT_SHORT)?);
        zigzag |= if position < 8 { byte & 0x7f } else { byte } << (7 * position);
        if byte < 0x80 {
            break;
        }
    }
    Ok((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
}

/// The middle and the count of each occupied bin, or what is wrong with the text.
pub fn decode(text: &str) -> Result<Bins, Damage> {
    decode_counting_bytes(text).map(|(bins, _)| bins)
}

/// As `decode`, with the size that the text inflated to.
pub fn decode_counting_bytes(text: &str) -> Result<(Bins, usize), Damage> {
    let plain = inflate(text)?;
    let field = |at, length| big_endian(&plain, at, length);
    // Only a histogram that was shifted in memory has an offset, and ours never are.
    let index_offset = field(8, 4)?;
    let digits = field(12, 4)?;
    let lowest = field(16, 8)?;
    let counts = plain.get(HEADER_BYTES..).ok_or(CUT_SHORT)?;
    if field(0, 4)? != PLAIN_COOKIE
        || field(4, 4)? != counts.len() as u64
        || index_offset != 0
        || digits > 5
        || lowest == 0
    {
        return Err("its header is wrong");
    }
    let half_bits = (2 * 10u64.pow(digits as u32)).next_power_of_two().ilog2() - 1;
    let mut bins = Vec::new();
    let mut index = 0u64;
    let mut total = 0i64;
    let mut bytes = counts.iter();
    while bytes.len() > 0 {
        let number = next_number(&mut bytes)?;
        if number > 0 {
            let doublings = (index >> half_bits).saturating_sub(1);
            let width_bits = doublings.saturating_add(u64::from(lowest.ilog2()));
            if width_bits.saturating_add(u64::from(half_bits)) >= 62 {
                return Err("it holds an impossible value");
            }
            total = total
                .checked_add(number)
                .ok_or("it holds an impossible count")?;
            bins.push((
                ((index - (doublings << half_bits)) << width_bits) + (1 << width_bits) / 2,
                number as u64,
            ));
        }
        // A negative number is a run of empty bins.
        index = index.saturating_add(if number < 0 { number.unsigned_abs() } else { 1 });
    }
    Ok((bins, plain.len()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::Write;

    fn wrap(plain: &[u8]) -> String {
        let mut deflater = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
        deflater.write_all(plain).unwrap();
        let packed = deflater.finish().unwrap();
        STANDARD.encode(
            [
                &(COMPRESSED_COOKIE as u32).to_be_bytes()[..],
                &(packed.len() as u32).to_be_bytes(),
                &packed,
            ]
            .concat(),
        )
    }

    #[test]
    fn decoding_agrees_with_the_crate() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..50 {
            let values: Vec<(u64, u64)> = (0..200)
                .map(|_| {
                    (
                        random.u64(..) >> random.u32(3..64),
                        1 + (random.u64(..) >> random.u32(10..64)),
                    )
                })
                .collect();
            let histogram = to_histogram(&values).unwrap();
            let bin = |bin: hdrhistogram::iterators::IterationValue<u64>| {
                (
                    histogram.median_equivalent(bin.value_iterated_to()),
                    bin.count_at_value(),
                )
            };
            assert_eq!(
                decode(&encode(&values).unwrap()),
                Ok(histogram.iter_recorded().map(bin).collect())
            );
            assert!(
                values
                    .iter()
                    .all(|(value, _)| middle_of_bin(*value) == histogram.median_equivalent(*value))
            );
        }
    }

    #[test]
    fn damage_gives_an_error_or_possible_values() {
        let mut random = fastrand::Rng::with_seed(6);
        let good = encode(&[(100, 3), (123_456, 1000), (1 << 40, 1)]).unwrap();
        let plain = inflate(&good).unwrap();
        for _ in 0..2000 {
            let mut damaged = plain.clone();
            for _ in 0..3 {
                damaged[random.usize(..plain.len())] = random.u8(..);
            }
            assert!(
                decode(&wrap(&damaged))
                    .unwrap_or_default()
                    .iter()
                    .all(|(value, _)| *value < LARGEST)
            );
        }
        assert!((0..good.len()).all(|length| decode(&good[..length]).is_err()));
    }

    #[test]
    fn a_bomb_is_refused() {
        assert_eq!(
            decode(&wrap(&vec![0; 8 << 20])),
            Err("it inflates past the limit of 1 MiB")
        );
    }
}
