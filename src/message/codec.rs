//! The primitives of every disk format: little-endian numbers, varints and length-prefixed bytes.

/// The error for input that does not match its format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Malformed;

/// Decodes primitives from the start of a slice. It never panics or allocates, for any input.
#[derive(Clone, Debug)]
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn read_bytes(&mut self, size: usize) -> Result<&'a [u8], Malformed> {
        self.0.split_off(..size).ok_or(Malformed)
    }

    pub fn read_array<const N: usize>(&mut self) -> Result<[u8; N], Malformed> {
        let (array, rest) = self.0.split_first_chunk().ok_or(Malformed)?;
        self.0 = rest;
        Ok(*array)
    }

    pub fn read_u8(&mut self) -> Result<u8, Malformed> {
        self.0.split_off_first().copied().ok_or(Malformed)
    }

    /// Reads an unsigned LEB128 integer: 7 bits per byte, least significant first.
    pub fn read_varint(&mut self) -> Result<u64, Malformed> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.read_u8()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(Malformed)
    }

    pub fn read_length_prefixed(&mut self) -> Result<&'a [u8], Malformed> {
        let size = self.read_varint()?;
        self.read_bytes(size.try_into().map_err(|_| Malformed)?)
    }

    pub fn read_string(&mut self) -> Result<&'a str, Malformed> {
        str::from_utf8(self.read_length_prefixed()?).map_err(|_| Malformed)
    }

    /// Reads a presence byte, 0 or 1, and after a 1 a length-prefixed string.
    pub fn read_optional_string(&mut self) -> Result<Option<&'a str>, Malformed> {
        match self.read_u8()? {
            0 => Ok(None),
            1 => self.read_string().map(Some),
            _ => Err(Malformed),
        }
    }
}

/// Encodes the primitives that [`Reader`] decodes.
pub trait Writer {
    fn put_bytes(&mut self, bytes: &[u8]);

    fn put_varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.put_bytes(&[value as u8 | 0x80]);
            value >>= 7;
        }
        self.put_bytes(&[value as u8]);
    }

    fn put_length_prefixed(&mut self, bytes: &[u8]) {
        self.put_varint(bytes.len() as u64);
        self.put_bytes(bytes);
    }

    fn put_optional_string(&mut self, text: Option<&str>) {
        self.put_bytes(&[text.is_some().into()]);
        if let Some(text) = text {
            self.put_length_prefixed(text.as_bytes());
        }
    }
}

impl Writer for Vec<u8> {
    fn put_bytes(&mut self, bytes: &[u8]) {
        self.extend_from_slice(bytes);
    }
}

/// Writes into a slice whose size was computed with [`ByteCounter`].
impl Writer for &mut [u8] {
    fn put_bytes(&mut self, bytes: &[u8]) {
        let front = self.split_off_mut(..bytes.len());
        front.expect("the slice has the size that ByteCounter computed").copy_from_slice(bytes);
    }
}

/// A [`Writer`] that discards its input and counts the bytes.
#[derive(Default)]
pub struct ByteCounter(pub usize);

impl Writer for ByteCounter {
    fn put_bytes(&mut self, bytes: &[u8]) {
        self.0 += bytes.len();
    }
}
