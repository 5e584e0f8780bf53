//! Validates and decodes a JSON string in one pass, 32 bytes at a time.
//!
//! Tool results make up most of a stream's bytes. `serde_json` needs two passes over them, one to validate the line and
//! one to decode the string, which would dominate the reading thread's time.

use wide::u8x16;

pub const CHUNK_BYTES: usize = 32;

/// A decoded string in an encoding that V8 can copy without transcoding.
pub enum LongString {
    Ascii(Vec<u8>),
    Utf16(Vec<u16>),
}

impl LongString {
    pub fn from_utf8(text: &[u8]) -> Self {
        if text.is_ascii() {
            return Self::Ascii(text.to_vec());
        }
        let mut units = vec![0; text.len() + 1];
        let length = encoding_rs::mem::convert_utf8_to_utf16(text, &mut units);
        units.truncate(length);
        Self::Utf16(units)
    }

    /// Decodes the JSON string `literal`, which includes its quotes. Returns `None` if it has a lone surrogate.
    pub fn from_literal(literal: &str) -> Option<Self> {
        let mut scratch = Vec::with_capacity(literal.len() + CHUNK_BYTES);
        let (literal_length, content) = decode_literal(literal.as_bytes().get(1..)?, &mut scratch)?;
        // If the literal has escapes, `content` is `scratch`, which is moved instead of copied.
        let has_escapes = content.len() + 1 < literal_length;
        Some(if has_escapes && content.is_ascii() { Self::Ascii(scratch) } else { Self::from_utf8(content) })
    }

    pub fn get_allocated_bytes(&self) -> usize {
        match self {
            Self::Ascii(bytes) => bytes.len(),
            Self::Utf16(units) => 2 * units.capacity(),
        }
    }
}

/// Decodes the string literal whose opening quote precedes `rest`. Returns its encoded length, including the closing
/// quote, and its content. Returns `None` if it is malformed or has a lone surrogate.
#[inline]
pub fn decode_literal<'a>(rest: &'a [u8], scratch: &'a mut Vec<u8>) -> Option<(usize, &'a [u8])> {
    let mut offset = 0;
    loop {
        let literal_count = find_special_bytes(&load_chunk(rest, offset)).trailing_zeros() as usize;
        offset += literal_count;
        if literal_count < CHUNK_BYTES {
            break;
        }
    }
    if *rest.get(offset)? == b'"' {
        return Some((offset + 1, &rest[..offset]));
    }
    scratch.clear();
    scratch.extend_from_slice(&rest[..offset]);
    Some((decode_escapes(rest, offset, scratch)?, scratch))
}

/// Returns the same length as `decode_literal`, without decoding. A lone surrogate is accepted, because it is valid
/// JSON.
pub fn validate_string(rest: &[u8]) -> Option<usize> {
    let (mut offset, mut special_mask) = (0, 0);
    loop {
        if special_mask == 0 {
            special_mask = find_special_bytes(&load_chunk(rest, offset));
        }
        let literal_count = special_mask.trailing_zeros() as usize;
        offset += literal_count;
        if special_mask == 0 {
            continue;
        }
        let escape_length = match *rest.get(offset..)? {
            [b'"', ..] => return Some(offset + 1),
            [b'\\', b'u', a, b, c, d, ..] if [a, b, c, d].iter().all(u8::is_ascii_hexdigit) => 6,
            [b'\\', letter, ..] => ESCAPES[usize::from(letter)].map(|_| 2)?,
            _ => return None,
        };
        offset += escape_length;
        special_mask = special_mask.unbounded_shr((literal_count + escape_length) as u32);
    }
}

fn decode_escapes(rest: &[u8], mut offset: usize, content: &mut Vec<u8>) -> Option<usize> {
    // One bit for each special byte found at or after `offset`. A single scan covers all escapes in a chunk.
    let mut special_mask = 0;
    loop {
        let chunk = load_chunk(rest, offset);
        if special_mask == 0 {
            special_mask = find_special_bytes(&chunk);
        }
        let literal_count = special_mask.trailing_zeros() as usize;
        // A fixed-size copy compiles to two instructions, whereas a variable-size copy calls `memcpy`.
        let new_length = content.len() + literal_count;
        content.extend_from_slice(&chunk);
        content.truncate(new_length);
        offset += literal_count;
        if special_mask == 0 {
            continue;
        }
        let escape_length = match *rest.get(offset..)? {
            [b'"', ..] => return Some(offset + 1),
            [b'\\', b'u', ..] => decode_unicode_escapes(&rest[offset..], content)?,
            [b'\\', letter, ..] => {
                content.push(ESCAPES[usize::from(letter)]?);
                2
            }
            _ => return None,
        };
        offset += escape_length;
        special_mask = special_mask.unbounded_shr((literal_count + escape_length) as u32);
    }
}

const ESCAPES: [Option<u8>; 256] = {
    let (letters, bytes) = (b"\"\\/bfnrt", b"\"\\/\x08\x0c\n\r\t");
    let (mut table, mut index) = ([None; 256], 0);
    while index < letters.len() {
        table[letters[index] as usize] = Some(bytes[index]);
        index += 1;
    }
    table
};

/// Decodes consecutive `\uXXXX` escapes, and returns their encoded length.
fn decode_unicode_escapes(text: &[u8], content: &mut Vec<u8>) -> Option<usize> {
    let parse_code_unit = |&[slash, u, a, b, c, d]: &[u8; 6]| {
        let digits = [a, b, c, d].map(|digit| HEX_DIGITS[usize::from(digit)]);
        let unit = digits.iter().fold(0, |unit, digit| unit << 4 | digit);
        u16::try_from(unit).ok().filter(|_| [slash, u] == *b"\\u")
    };
    let mut escaped_length = 0;
    for decoded in char::decode_utf16(text.as_chunks().0.iter().map_while(parse_code_unit)) {
        let (decoded, mut bytes) = (decoded.ok()?, [0; 4]);
        let new_length = content.len() + decoded.encode_utf8(&mut bytes).len();
        content.extend_from_slice(&bytes);
        content.truncate(new_length);
        escaped_length += 6 * decoded.len_utf16();
    }
    (escaped_length > 0).then_some(escaped_length)
}

/// Maps a byte to its hexadecimal value. Any other byte maps to `1 << 16`, which overflows a `u16` in every digit
/// position.
const HEX_DIGITS: [u32; 256] = {
    let (mut table, mut byte) = ([1 << 16; 256], 0);
    while byte < 128 {
        if let Some(digit) = (byte as u8 as char).to_digit(16) {
            table[byte] = digit;
        }
        byte += 1;
    }
    table
};

/// Returns the 32 bytes at `offset`, padded with zeros. A zero is a control character, so it terminates a scan.
#[inline]
fn load_chunk(bytes: &[u8], offset: usize) -> [u8; CHUNK_BYTES] {
    let rest = &bytes[offset..];
    rest.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; CHUNK_BYTES];
        padded[..rest.len()].copy_from_slice(rest);
        padded
    })
}

/// Returns a mask with one bit set for each quote, backslash and control character.
#[inline]
fn find_special_bytes(chunk: &[u8; CHUNK_BYTES]) -> u32 {
    let scan_half = |half: &[u8; 16]| {
        let bytes = u8x16::from_array(*half);
        let match_byte = |byte| bytes.simd_eq(u8x16::splat(byte));
        (match_byte(b'"') | match_byte(b'\\') | bytes.simd_eq(bytes.min(u8x16::splat(0x1f)))).to_bitmask()
    };
    let (halves, _) = chunk.as_chunks();
    scan_half(&halves[0]) | scan_half(&halves[1]) << 16
}
