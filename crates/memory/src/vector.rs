//! A vector as it is stored: a scale, and then a byte for each dimension. That is a quarter of the size of
//! floats, and moves a cosine by about a thousandth.

use wide::{i8x16, i16x16, i32x8};

pub struct Vector(pub Vec<u8>);

impl Vector {
    pub fn of(floats: &[f32]) -> Self {
        let peak = floats.iter().fold(f32::MIN_POSITIVE, |peak, part| peak.max(part.abs()));
        Self::of_parts(&floats.iter().map(|part| (part / peak * 127.0).round() as i8).collect::<Vec<_>>())
    }

    pub fn of_parts(parts: &[i8]) -> Self {
        let parts: Vec<_> = parts.iter().map(|part| *part as u8).collect();
        let scale = (dot(&parts, &parts).max(1) as f32).sqrt().recip();
        Self([&scale.to_le_bytes()[..], &parts].concat())
    }

    pub fn parts(&self) -> Vec<i8> {
        self.0.iter().skip(size_of::<f32>()).map(|part| *part as i8).collect()
    }

    /// 0 if the other has another length.
    pub fn cosine(&self, other: &[u8]) -> f32 {
        match (self.0.split_first_chunk(), other.split_first_chunk()) {
            (Some((scale, parts)), Some((its_scale, its_parts))) if parts.len() == its_parts.len() => {
                dot(parts, its_parts) as f32 * f32::from_le_bytes(*scale) * f32::from_le_bytes(*its_scale)
            }
            _ => 0.0,
        }
    }
}

/// A build that is optimised for size vectorises no loop by itself, and this one runs for every note.
fn dot(a: &[u8], b: &[u8]) -> i32 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<16>(), b.as_chunks::<16>());
    let lanes = |bytes: &[u8; 16]| i16x16::from(bytemuck::cast::<_, i8x16>(*bytes));
    let sums = a.iter().zip(b).fold(i32x8::ZERO, |sums, (a, b)| sums + lanes(a).dot(lanes(b)));
    let rest = a_rest.iter().zip(b_rest).map(|(a, b)| i32::from(*a as i8) * i32::from(*b as i8));
    sums.reduce_add() + rest.sum::<i32>()
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_part_counts_with_its_sign_whatever_the_length() {
        let [a, b] = [-127, 126].map(|part: i8| [part as u8; 35]);

        assert_eq!(super::dot(&a, &b), -127 * 126 * 35);
    }
}
