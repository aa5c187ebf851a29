//! The headers, modules and support code that programs are built with.

use accscope_frontend::SUPPORT_FILES;
use std::sync::LazyLock;

/// The path and text of each header, module and source, in build order.
pub(crate) static FILES: LazyLock<Vec<(&str, String)>> = LazyLock::new(|| {
    SUPPORT_FILES.iter().map(|file| (file.path, file.text.into())).chain(accscope_libraries::files()).collect()
});
