"""Words that the figures and the report share."""

# The probe's rates: the name and the unit of each key.
MEASURES = {
    "copy_gb_s": ("Copy, read + written", "GB/s"),
    "f64_gflop_s": ("Arithmetic, f64", "GFLOP/s"),
    "f32_gflop_s": ("Arithmetic, f32", "GFLOP/s"),
    "f64_product_gflop_s": ("BLAS product, f64", "GFLOP/s"),
    "f32_product_gflop_s": ("BLAS product, f32", "GFLOP/s"),
    "upload_gb_s": ("Host to device", "GB/s"),
    "download_gb_s": ("Device to host", "GB/s"),
}


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
