//! Two things that the stand-ins of `jit` need, and that Python code cannot give them.
//!
//! - Before Python 3.12, a class cannot see who asks for its buffer.
//! - A cast such as `np.float32(t)` makes a plain scalar of whatever it is given, which would lose a stand-in. So NumPy's scalar
//!   types get a constructor that hands a stand-in to Python, and does as before for anything else.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

type Object = *mut c_void;
type Constructor = unsafe extern "C" fn(Object, Object, Object) -> Object;

/// The numbers of slots, from the stable ABI.
const GET_BUFFER: c_int = 1;
const NEW: c_int = 65;
const CAN_BE_BASE: c_uint = 1 << 10;
/// A type object is longer than this, and has its constructor within it.
const TYPE_WORDS: usize = 45;

#[repr(C)]
struct Slot(c_int, *const c_void);

#[repr(C)]
struct Spec(*const c_char, c_int, c_int, c_uint, *const Slot);

/// Calls a function of the interpreter's, which this library is not linked with.
macro_rules! python {
    ($name:literal($($argument:expr => $kind:ty),*) -> $result:ty) => {{
        static ADDRESS: OnceLock<usize> = OnceLock::new();
        let address = *ADDRESS.get_or_init(|| find($name));
        std::mem::transmute::<usize, unsafe extern "C" fn($($kind),*) -> $result>(address)($($argument),*)
    }};
}

fn find(name: &CStr) -> usize {
    unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) as usize }
}

struct Hooks {
    base: usize,
    /// That, and its subclass that has a buffer, in a tuple.
    classes: usize,
    on_buffer: usize,
    on_cast: usize,
    constructors: Vec<(usize, Constructor)>,
}

static HOOKS: OnceLock<Hooks> = OnceLock::new();

/// Null if it cannot be made, or an item is null.
unsafe fn pair(items: [Object; 2]) -> Object {
    unsafe {
        let tuple =
            if items.contains(&null_mut()) { null_mut() } else { python!(c"PyTuple_New"(2 => isize) -> Object) };
        for (at, item) in (0..).zip(items).filter(|_| !tuple.is_null()) {
            python!(c"Py_IncRef"(item => Object) -> ());
            python!(c"PyTuple_SetItem"(tuple => Object, at => isize, item => Object) -> c_int);
        }
        tuple
    }
}

unsafe fn call(function: usize, arguments: [Object; 2]) -> Object {
    unsafe {
        let arguments = pair(arguments);
        if arguments.is_null() {
            return null_mut();
        }
        let result = python!(c"PyObject_CallObject"(function => usize, arguments => Object) -> Object);
        python!(c"Py_DecRef"(arguments => Object) -> ());
        result
    }
}

unsafe fn is_subtype(kind: Object, base: usize) -> bool {
    unsafe { python!(c"PyType_IsSubtype"(kind => Object, base => usize) -> c_int) != 0 }
}

unsafe extern "C" fn get_buffer(stand_in: Object, view: *mut c_void, flags: c_int) -> c_int {
    let Some(hooks) = HOOKS.get() else { return -1 };
    unsafe {
        let number = python!(c"PyLong_FromLong"(flags.into() => i64) -> Object);
        let owner = call(hooks.on_buffer, [stand_in, number]);
        python!(c"Py_DecRef"(number => Object) -> ());
        if owner.is_null() {
            return -1;
        }
        let status = python!(c"PyObject_GetBuffer"(owner => Object, view => *mut c_void, flags => c_int) -> c_int);
        python!(c"Py_DecRef"(owner => Object) -> ());
        status
    }
}

unsafe extern "C" fn construct(kind: Object, arguments: Object, options: Object) -> Object {
    let Some(hooks) = HOOKS.get() else { return null_mut() };
    unsafe {
        if options.is_null() && python!(c"PyTuple_Size"(arguments => Object) -> isize) == 1 {
            let only = python!(c"PyTuple_GetItem"(arguments => Object, 0 => isize) -> Object);
            let its_kind = python!(c"PyObject_Type"(only => Object) -> Object);
            let is_stand_in = is_subtype(its_kind, hooks.base);
            python!(c"Py_DecRef"(its_kind => Object) -> ());
            if is_stand_in {
                return call(hooks.on_cast, [kind, only]);
            }
        }
        let original = hooks.constructors.iter().find(|&&(base, _)| is_subtype(kind, base));
        original.map_or(null_mut(), |(_, construct)| construct(kind, arguments, options))
    }
}

/// Returns the base classes of stand-ins, without a buffer and with one, as a tuple. Objects are given by their addresses, and must live for ever.
///
/// `on_buffer(stand_in, flags)` gives the object whose buffer is meant, and `on_cast(scalar_type, stand_in)` the result of a cast.
#[unsafe(no_mangle)]
unsafe extern "C" fn ukPyHookStandIns(
    on_buffer: usize,
    on_cast: usize,
    count: usize,
    scalar_types: *const usize,
) -> usize {
    if let Some(hooks) = HOOKS.get() {
        return hooks.classes;
    }
    unsafe {
        let thread = python!(c"PyGILState_Ensure"() -> c_int);
        let slots = [Slot(GET_BUFFER, get_buffer as *const c_void), Slot(0, null())];
        let class = |slots: &[Slot], base: Object| {
            let spec = Spec(c"uberkernel.StandIn".as_ptr(), 0, 0, CAN_BE_BASE, slots.as_ptr());
            python!(c"PyType_FromSpecWithBases"(&spec => *const Spec, base => Object) -> Object)
        };
        let base = class(&slots[1..], null_mut());
        let (base, classes) = (base as usize, pair([base, class(&slots, base)]) as usize);
        let field_of = |&kind: &usize| {
            let constructor = python!(c"PyType_GetSlot"(kind => usize, NEW => c_int) -> Option<Constructor>)?;
            let field =
                (0..TYPE_WORDS).map(|at| (kind as *mut usize).add(at)).find(|&field| *field == constructor as usize)?;
            Some((field, (kind, constructor)))
        };
        let (fields, constructors): (Vec<_>, _) =
            std::slice::from_raw_parts(scalar_types, count).iter().filter_map(field_of).unzip();
        if classes != 0 && HOOKS.set(Hooks { base, classes, on_buffer, on_cast, constructors }).is_ok() {
            fields.into_iter().for_each(|field| *field = construct as Constructor as usize);
        }
        python!(c"PyGILState_Release"(thread => c_int) -> ());
        classes
    }
}
