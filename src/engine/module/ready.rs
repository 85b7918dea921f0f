//! The ready kernels of `kernels/`, compiled into the library.

/// By name.
pub(super) const READY: &[(&str, &str)] = &[
    ("adam", include_str!("../../../kernels/adam.cl")),
    ("bwt", include_str!("../../../kernels/bwt.cl")),
    ("halo", include_str!("../../../kernels/halo.cl")),
    ("histogram", include_str!("../../../kernels/histogram.cl")),
    ("picture", include_str!("../../../kernels/picture.cl")),
    ("volume", include_str!("../../../kernels/volume.cl")),
    ("volume_image", include_str!("../../../kernels/volume_image.cl")),
];
