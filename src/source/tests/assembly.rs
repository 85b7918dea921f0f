//! Which inline assembly can be stitched.

use super::kernel;
use crate::source::{KernelInfo, ParamKind};

fn with(statement: &str) -> KernelInfo {
    kernel(&format!("kernel void k(global uint *a, global uint *b) {{ uint x = *a, y; {statement}; }}"))
}

#[test]
fn arithmetic_is_no_obstacle() {
    for statement in [
        r#"asm("prmt.b32 %0, %1, 0, 0x0123;" : "=r"(y) : "r"(x))"#,
        r#"__asm__ volatile("add.cc.u32 %0, %0, %2;\n\t" "addc.u32 %1, 0, 0;" : "+r"(x), "=&r"(y) : "r"(clz(b[1])))"#,
        r#"asm("{ .reg .pred p; setp.eq.u32 p, %1, 0; @!p mov.b32 %0, %1; }" : "+r"(y) : "r"(x) : "memory")"#,
        r#"asm volatile("" ::: "memory")"#,
    ] {
        assert_eq!(with(statement).obstacle, None, "{statement}");
    }
}

#[test]
fn ids_memory_other_work_items_and_other_languages_are_obstacles() {
    for statement in [
        r#"asm("mov.u32 %0, %%laneid;" : "=r"(y))"#,
        r#"asm("mov.u32 %0, %tid.x;" : "=r"(y))"#,
        r#"asm("mov.u32 %0, %" "tid.x;" : "=r"(y))"#,
        r#"asm("mov.u32 %0, \45\45tid.x;" : "=r"(y))"#,
        r#"asm("add.u32 %0, %0, 1; bar.sync 0;" : "+r"(x))"#,
        r#"asm("shfl.sync.bfly.b32 %0, %1, 1, 31, -1;" : "=r"(y) : "r"(x))"#,
        r#"asm("ld.global.u32 %0, [%1];" : "=r"(y) : "l"(b))"#,
        r#"asm("mov.b64 %0, %1;" : "=l"(a) : "l"(b))"#,
        r#"asm("" : "=m"(*b))"#,
        r#"asm("v_mov_b32 %0, v0" : "=r"(y))"#,
        r#"asm("mov %1, %0" : "=r"(y) : "r"(x))"#,
        r#"asm goto("" :::: on); on:"#,
    ] {
        assert!(with(statement).obstacle.is_some_and(|reason| reason.contains("inline assembly")), "{statement}");
    }
}

#[test]
fn an_output_is_written() {
    let found = with(r#"asm("brev.b32 %0, %1;" : "=r"(b[0]) : "r"(a[0]))"#);
    let is_written = |at: usize| matches!(found.params[at].kind, ParamKind::Pointer { is_written: true, .. });
    assert_eq!([0, 1].map(is_written), [false, true]);
}
