//! Which pointers may be written through, whatever path a kernel takes.
//!
//! A node stands for all that one pointer variable, parameter or result may point at. A pointer
//! that goes where we cannot follow (into memory, an integer or an unknown function) counts as written.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Node(u32);

bitflags::bitflags! {
    /// Why a pointer counts as written.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(crate) struct Writes: u8 {
        /// It goes where we cannot follow.
        const UNSEEN = 1;
        const STORES = 1 << 1;
        /// Atomics whose order does not change what memory ends up holding.
        const ACCUMULATES = 1 << 2;
    }
}

impl Writes {
    /// What a built-in function does to a pointer that it does not only read.
    pub(crate) fn of_builtin(name: &str) -> Self {
        let accumulates = |word| matches!(word, "add" | "sub" | "inc" | "dec" | "min" | "max" | "and" | "or" | "xor");
        if name.starts_with("atom") && name.split('_').any(accumulates) { Self::ACCUMULATES } else { Self::STORES }
    }
}

#[derive(Default)]
pub(crate) struct Flow {
    written: Vec<Writes>,
    /// The first may hold the value of the second.
    copies: Vec<(Node, Node)>,
}

impl Flow {
    pub fn node(&mut self) -> Node {
        self.written.push(Writes::empty());
        Node(self.written.len() as u32 - 1)
    }

    pub fn lose(&mut self, node: Option<Node>) {
        self.write(node, Writes::UNSEEN);
    }

    pub fn write(&mut self, node: Option<Node>, how: Writes) {
        if let Some(node) = node {
            self.written[node.0 as usize] |= how;
        }
    }

    pub fn copy(&mut self, to: Node, from: Option<Node>) {
        self.copies.extend(from.map(|from| (to, from)));
    }

    pub fn either(&mut self, a: Option<Node>, b: Option<Node>) -> Option<Node> {
        if a.is_none() || b.is_none() || a == b {
            return a.or(b);
        }
        let both = self.node();
        self.copy(both, a);
        self.copy(both, b);
        Some(both)
    }

    /// Carries writes back to where the pointers came from. Call it before [`Self::is_written`].
    pub fn settle(&mut self) {
        self.copies.sort_unstable_by_key(|(to, _)| to.0);
        let mut stack: Vec<u32> = (0..self.written.len() as u32).filter(|&node| self.is_written(Node(node))).collect();
        while let Some(node) = stack.pop() {
            let first = self.copies.partition_point(|(to, _)| to.0 < node);
            for (_, from) in self.copies[first..].iter().take_while(|(to, _)| to.0 == node) {
                let how = self.writes(Node(node));
                if !self.writes(*from).contains(how) {
                    self.written[from.0 as usize] |= how;
                    stack.push(from.0);
                }
            }
        }
    }

    pub fn is_written(&self, node: Node) -> bool {
        !self.writes(node).is_empty()
    }

    pub fn writes(&self, node: Node) -> Writes {
        self.written[node.0 as usize]
    }
}
