//! Names for what is saved, which also serve as the names of its files.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::manifest::eval::check_name;

#[derive(Default)]
pub struct Names {
    /// In lower case, since some file systems tell no other apart.
    taken: FxHashSet<String>,
    next_numbers: FxHashMap<String, usize>,
}

impl Names {
    /// `wish` if it is valid and free. Otherwise it, or else `kind`, with a number.
    pub fn claim(&mut self, wish: Option<&str>, kind: &str) -> String {
        // The rest of a file's name needs room too.
        let wish = wish.filter(|wish| check_name(&format!("{wish}{:020}", 0)).is_ok() && !wish.is_empty());
        if let Some(wish) = wish.filter(|wish| self.taken.insert(wish.to_lowercase())) {
            return wish.to_owned();
        }
        let stem = wish.map_or(kind.to_owned(), |wish| format!("{wish}_"));
        let number = self.next_numbers.entry(stem.to_lowercase()).or_default();
        loop {
            let name = format!("{stem}{number}");
            *number += 1;
            if self.taken.insert(name.to_lowercase()) {
                return name;
            }
        }
    }
}
