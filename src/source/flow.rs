//! Which pointers may be written through, whatever path a kernel takes.
//!
//! A node stands for all that one pointer variable, parameter or result may point at. A pointer
//! that goes where we cannot follow (into memory, an integer or an unknown function) counts as written.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Node(u32);

#[derive(Default)]
pub(super) struct Flow {
    written: Vec<bool>,
    /// The first may hold the value of the second.
    copies: Vec<(Node, Node)>,
}

impl Flow {
    pub fn node(&mut self) -> Node {
        self.written.push(false);
        Node(self.written.len() as u32 - 1)
    }

    pub fn write(&mut self, node: Option<Node>) {
        if let Some(node) = node {
            self.written[node.0 as usize] = true;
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
        let mut stack: Vec<u32> = (0..self.written.len() as u32).filter(|&node| self.written[node as usize]).collect();
        while let Some(node) = stack.pop() {
            let first = self.copies.partition_point(|(to, _)| to.0 < node);
            for (_, from) in self.copies[first..].iter().take_while(|(to, _)| to.0 == node) {
                if !std::mem::replace(&mut self.written[from.0 as usize], true) {
                    stack.push(from.0);
                }
            }
        }
    }

    pub fn is_written(&self, node: Node) -> bool {
        self.written[node.0 as usize]
    }
}
