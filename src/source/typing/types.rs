//! Types, as far as signatures, sizes and the pointer analysis need them.

use super::scalar::ScalarType;
use crate::source::kernel::{ImageAccess, ImageKind, ImageType, Space};
use crate::source::lex::token::Symbol;
use crate::source::stack::frame::Storage;

/// What a private array or struct counts as when its size is not known.
const UNKNOWN_AGGREGATE_BYTES: u64 = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    Void,
    Number(ScalarType, u8),
    Bool,
    /// Of 32 bits. Its sign is the compiler's choice, so its values are not worked out.
    Enum,
    /// Not a pointer and not an array, but of a size that we do not work out.
    Arithmetic,
    Pointer(TypeId),
    Array(TypeId, Option<u32>),
    Function(TypeId),
    Record(usize),
    Image(ImageType),
    Sampler,
    /// Could be anything.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TypeId(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Type {
    pub shape: Shape,
    /// An array's is that of its elements.
    pub space: Space,
    pub is_const: bool,
    pub is_volatile: bool,
    /// Set by an `aligned` attribute.
    pub align: Option<u32>,
}

impl Type {
    pub const ARITHMETIC: Self = Self::of(Shape::Arithmetic);
    pub const UNKNOWN: Self = Self::of(Shape::Unknown);
    pub const INT: Self = Self::of(Shape::Number(ScalarType::Int, 1));

    pub const fn of(shape: Shape) -> Self {
        Self { shape, space: Space::Private, is_const: false, is_volatile: false, align: None }
    }

    /// As an element or a member of something of that type.
    pub fn qualified_as(self, whole: Self) -> Self {
        let (is_const, is_volatile) = (self.is_const || whole.is_const, self.is_volatile || whole.is_volatile);
        Self { space: whole.space, is_const, is_volatile, ..self }
    }

    pub fn is_pointer(self) -> bool {
        matches!(self.shape, Shape::Pointer(_))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Layout {
    pub size: u64,
    pub align: u64,
}

pub(crate) struct Field {
    /// `None` for an anonymous struct or union.
    pub name: Option<Symbol>,
    pub ty: Type,
    pub is_packed: bool,
    pub align: Option<u32>,
}

#[derive(Default)]
pub(crate) struct Record {
    /// With those of anonymous members among them, sorted by name.
    pub fields: Vec<(Symbol, Type)>,
    pub layout: Option<Layout>,
    /// In the order written, with their offsets. There are none without a layout.
    pub members: Vec<(Field, u64)>,
    pub is_union: bool,
    pub holds_array: bool,
    pub holds_address: bool,
}

pub(crate) struct Types {
    list: Vec<Type>,
    pub records: Vec<Record>,
    pub pointer_bytes: u64,
}

impl Types {
    pub fn new(pointer_bytes: u64) -> Self {
        Self { list: Vec::new(), records: Vec::new(), pointer_bytes }
    }

    fn add(&mut self, ty: Type) -> TypeId {
        self.list.push(ty);
        TypeId(self.list.len() as u32 - 1)
    }

    pub fn get(&self, id: TypeId) -> Type {
        self.list[id.0 as usize]
    }

    pub fn pointer_to(&mut self, ty: Type) -> Type {
        Type::of(Shape::Pointer(self.add(ty)))
    }

    pub fn array_of(&mut self, ty: Type, length: Option<u32>) -> Type {
        Type { shape: Shape::Array(self.add(ty), length), align: None, ..ty }
    }

    pub fn function_returning(&mut self, ty: Type) -> Type {
        Type::of(Shape::Function(self.add(ty)))
    }

    /// What a pointer points at or an array holds.
    pub fn target(&self, ty: Type) -> Option<Type> {
        match ty.shape {
            Shape::Pointer(target) => Some(self.get(target)),
            Shape::Array(element, _) => {
                let element = self.get(element);
                Some(element.qualified_as(ty))
            }
            _ => None,
        }
    }

    pub fn dimensions(&self, ty: Type) -> usize {
        let element = |ty: &Type| if let Shape::Array(element, _) = ty.shape { Some(self.get(element)) } else { None };
        std::iter::successors(element(&ty), element).count()
    }

    /// The type under any number of array dimensions.
    pub fn innermost(&self, mut ty: Type) -> Type {
        while let Shape::Array(element, _) = ty.shape {
            ty = self.get(element);
        }
        ty
    }

    pub fn layout(&self, mut ty: Type) -> Option<Layout> {
        let (mut count, mut align) = (1u64, ty.align);
        while let Shape::Array(element, length) = ty.shape {
            count = count.checked_mul(length?.into())?;
            ty = self.get(element);
            align = align.or(ty.align);
        }
        let natural = |size| Layout { size, align: size };
        let one = match ty.shape {
            Shape::Number(scalar, lanes) => natural(scalar.vector_size(lanes) as u64),
            Shape::Bool => natural(1),
            Shape::Enum => natural(4),
            Shape::Pointer(_) => natural(self.pointer_bytes),
            Shape::Record(record) => self.records[record].layout?,
            _ => return None,
        };
        // Nothing real is this large, and the bound keeps sums of sizes from overflowing.
        let size = one.size.checked_mul(count).filter(|&size| size < 1 << 32)?;
        Some(Layout { size, align: align.map_or(one.align, u64::from) })
    }

    pub fn holds_array(&self, ty: Type) -> bool {
        match ty.shape {
            Shape::Record(record) => self.records[record].holds_array,
            shape => matches!(shape, Shape::Array(..)),
        }
    }

    /// Whether it is or holds a pointer that may lead into a buffer.
    pub fn holds_address(&self, ty: Type) -> bool {
        match self.innermost(ty).shape {
            Shape::Record(record) => self.records[record].holds_address,
            Shape::Pointer(target) => self.get(target).space != Space::Local,
            _ => false,
        }
    }

    /// How a private variable of this type is kept, and its size.
    pub fn storage(&self, ty: Type) -> (u64, Storage) {
        let size = |ty| self.layout(ty).map(|layout| layout.size);
        let aggregate_bytes = || size(ty).unwrap_or(UNKNOWN_AGGREGATE_BYTES);
        match (ty.shape, self.target(ty)) {
            (Shape::Record(_), _) if !self.holds_array(ty) => (aggregate_bytes(), Storage::Fields),
            (Shape::Array(..) | Shape::Record(_), _) => {
                let element = self.innermost(ty);
                // A struct counts as so many words.
                let element_bytes = size(element).filter(|_| matches!(element.shape, Shape::Number(..))).unwrap_or(4);
                (aggregate_bytes(), Storage::Elements(aggregate_bytes() / element_bytes))
            }
            (_, Some(target @ Type { shape: Shape::Number(..), space: Space::Private, is_const: false, .. })) => {
                (size(target).unwrap_or(0), Storage::Reference)
            }
            (Shape::Void | Shape::Image(_) | Shape::Sampler, _) => (0, Storage::Value),
            _ => (size(ty).unwrap_or(8), Storage::Value),
        }
    }

    /// The whole, and the offset of each field.
    pub fn record_layout(
        &self,
        fields: &[Field],
        is_union: bool,
        is_packed: bool,
        align: Option<u32>,
        max_field_align: u64,
    ) -> Option<(Layout, Vec<u64>)> {
        let mut offsets = Vec::with_capacity(fields.len());
        let mut whole = Layout { size: 0, align: align.map_or(1, u64::from) };
        for field in fields {
            let layout = self.layout(field.ty)?;
            let natural = if is_packed || field.is_packed { 1 } else { layout.align };
            let align = natural.max(field.align.map_or(1, u64::from)).min(max_field_align);
            let start = if is_union { 0 } else { whole.size.next_multiple_of(align) };
            offsets.push(start);
            whole = Layout { size: whole.size.max(start + layout.size), align: whole.align.max(align) };
        }
        Some((Layout { size: whole.size.next_multiple_of(whole.align), ..whole }, offsets))
    }

    /// The type that OpenCL C gives this name without any declaration.
    pub fn builtin(&self, name: &str) -> Option<Type> {
        use ScalarType::{Int, Long, UInt, ULong};
        if let Some((scalar, lanes)) = ScalarType::with_lanes(name.strip_prefix("atomic_").unwrap_or(name)) {
            return Some(Type::of(Shape::Number(scalar, lanes)));
        }
        let by_width = |narrow, wide| Shape::Number(if self.pointer_bytes == 4 { narrow } else { wide }, 1);
        Some(Type::of(match name {
            "size_t" | "uintptr_t" | "atomic_size_t" | "atomic_uintptr_t" => by_width(UInt, ULong),
            "ptrdiff_t" | "intptr_t" | "atomic_ptrdiff_t" | "atomic_intptr_t" => by_width(Int, Long),
            "bool" | "_Bool" => Shape::Bool,
            "cl_mem_fence_flags" | "memory_order" | "memory_scope" | "atomic_flag" => Shape::Number(UInt, 1),
            "event_t" | "queue_t" | "clk_event_t" | "ndrange_t" | "reserve_id_t" => Shape::Arithmetic,
            "sampler_t" => Shape::Sampler,
            _ => {
                let kind = ImageKind::from_name(name).or_else(|| special_image(name))?;
                Shape::Image(ImageType { kind, access: ImageAccess::ReadOnly })
            }
        }))
    }
}

/// For a depth or multi-sample image type, the kind of image object that it takes.
pub(crate) fn special_image(name: &str) -> Option<ImageKind> {
    match name {
        "image2d_depth_t" | "image2d_msaa_t" | "image2d_msaa_depth_t" => Some(ImageKind::Image2d),
        "image2d_array_depth_t" | "image2d_array_msaa_t" | "image2d_array_msaa_depth_t" => {
            Some(ImageKind::Image2dArray)
        }
        _ => None,
    }
}
