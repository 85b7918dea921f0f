//! `.npy` files, read and written apart from the product's own code.

/// A `.npy` file as the program writes it.
#[derive(Debug, PartialEq)]
pub struct Npy {
    pub descr: String,
    pub shape: Vec<usize>,
    pub bytes: Vec<u8>,
}

impl Npy {
    pub fn parse(file: &[u8]) -> Self {
        assert_eq!(&file[..8], b"\x93NUMPY\x01\x00");
        let end = 10 + usize::from(u16::from_le_bytes([file[8], file[9]]));
        let header = std::str::from_utf8(&file[10..end]).unwrap();
        assert!(end % 64 == 0 && header.ends_with('\n') && header.contains("'fortran_order': False"), "{header}");
        let between = |open, close| header.split_once(open).unwrap().1.split_once(close).unwrap().0;
        let shape =
            between("'shape': (", ')').split_terminator(',').map(|extent| extent.trim().parse().unwrap()).collect();
        Self { descr: between("'descr': '", '\'').into(), shape, bytes: file[end..].into() }
    }

    pub fn values<T: bytemuck::Pod>(&self) -> Vec<T> {
        bytemuck::pod_collect_to_vec(&self.bytes)
    }

    /// The values of any integer type.
    pub fn integers(&self) -> Vec<i128> {
        let size: usize = self.descr[2..].parse().unwrap();
        let signed = match &self.descr[1..2] {
            "i" => true,
            "u" => false,
            _ => panic!("{} is not an integer type", self.descr),
        };
        let widen = |value: &[u8]| {
            let mut wide = [if signed && value[size - 1] >= 128 { 255 } else { 0 }; 16];
            wide[..size].copy_from_slice(value);
            i128::from_le_bytes(wide)
        };
        self.bytes.chunks(size).map(widen).collect()
    }
}

/// A `.npy` file with any header.
pub fn npy_with_header(version: u8, header: &str, values: &[u8]) -> Vec<u8> {
    let len = (header.len() as u32 + 1).to_le_bytes();
    [b"\x93NUMPY", &[version, 0][..], &len[..if version == 1 { 2 } else { 4 }], header.as_bytes(), b"\n", values]
        .concat()
}

pub fn npy<T: bytemuck::Pod>(descr: &str, shape: &str, values: &[T]) -> Vec<u8> {
    let header = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': ({shape}), }}");
    npy_with_header(1, &header, bytemuck::cast_slice(values))
}
