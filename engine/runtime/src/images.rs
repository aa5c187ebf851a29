//! The device code that GCC embeds in a program: its kernels, and the globals of `declare` directives.

use crate::links::Link;
use crate::present::{Lookup, Owner};
use crate::section::{Lifetime, Section};
use crate::{Result, Runtime, Stop};
use accscope_abi::Action;
use accscope_device::{DeviceAddress, ImageId, Kernel, KernelId};
use accscope_trace::{QueueId, SiteId};
use rustc_hash::FxHashMap;

#[derive(Clone)]
pub struct Image {
    pub modules: Vec<&'static str>,
    pub kernels: Vec<ImageKernel>,
    pub variables: Vec<ImageVariable>,
}

#[derive(Clone, Copy)]
pub struct ImageKernel {
    /// The address of the region's host version, by which a launch names it.
    pub host_function: usize,
    pub name: &'static str,
    /// Gangs, workers and lanes as compiled; 0 where the launch decides.
    pub dimensions: [u32; 3],
}

#[derive(Clone, Copy)]
pub struct ImageVariable {
    pub name: &'static str,
    pub host: u64,
    pub bytes: u64,
}

#[derive(Default)]
pub struct Images {
    /// How many of the program's this device has.
    loaded: usize,
    kernels: FxHashMap<usize, (ImageId, ImageKernel, Option<Kernel>)>,
    /// Those whose work has been counted, each with its site and its name in the trace.
    pub launched: FxHashMap<KernelId, (SiteId, String)>,
}

/// GCC's device assembler doubles each backslash in a file's name, which garbles non-ASCII letters and leaves a quote
/// bare. A device keeps its modules for good, so the mended text is leaked.
fn with_file_names_mended(module: &'static str) -> &'static str {
    if !module.contains(r"\\") {
        return module;
    }
    let mend = |line: &str| {
        if line.trim_start().starts_with(".file") {
            line.replace(r"\\\\", r"\134").replace(r#"\\""#, r"\042").replace(r"\\", r"\")
        } else {
            line.to_owned()
        }
    };
    module.split_inclusive('\n').map(mend).collect::<String>().leak()
}

impl Runtime {
    /// Those that the current device lacks. Returns their globals, for [`Runtime::declare_global`].
    pub fn load_missing_images(&mut self) -> Result<Vec<(ImageVariable, DeviceAddress)>> {
        let missing = self.devices.images[self.images.loaded..].to_vec();
        self.images.loaded += missing.len();
        Ok(missing.into_iter().map(|image| self.load_image(image)).collect::<Result<Vec<_>>>()?.concat())
    }

    /// For a device that the program comes to later.
    #[inline]
    pub fn catch_up_on_images(&mut self) -> Result<()> {
        if self.images.loaded == self.devices.images.len() {
            return Ok(());
        }
        self.load_missing_images()?.into_iter().try_for_each(|global| self.declare_global(global))
    }

    fn load_image(&mut self, image: Image) -> Result<Vec<(ImageVariable, DeviceAddress)>> {
        let modules: Vec<_> = image.modules.into_iter().map(with_file_names_mended).collect();
        let id = self.device.load(&modules)?;
        self.images.kernels.extend(image.kernels.into_iter().map(|kernel| (kernel.host_function, (id, kernel, None))));
        image.variables.into_iter().map(|variable| Ok((variable, self.device.global(id, variable.name)?.0))).collect()
    }

    pub fn declare_global(&mut self, (variable, device): (ImageVariable, DeviceAddress)) -> Result<()> {
        if variable.bytes == 0 || self.present.lookup(variable.host, variable.bytes) != Lookup::Absent {
            return Ok(());
        }
        let declared = self.sites.global(variable.name);
        self.site_of_call(declared.map(|(_, number)| number), "declare")?;
        let name = self.recorder.name(declared.map_or(variable.name, |(global, _)| &global.name))?;
        if let Some((global, _)) = declared.filter(|(global, _)| global.is_link) {
            self.links.push(Link::new(variable.host..variable.host + variable.bytes, device, global.dynamic.is_some()));
            return self.check_global(device, variable.bytes, name);
        }
        let mut section = Section::new(Action::Create, name, variable.host, variable.bytes);
        self.insert_entry(&section, &[], device, Owner::Image, Lifetime::Structured, QueueId::SYNC)?;
        if let Some((number, dynamic)) = declared.and_then(|(global, number)| Some((number, global.dynamic?))) {
            self.declared.push(crate::fortran::declared::Declared::new(number, &section, dynamic));
        } else if declared.is_some_and(|(global, _)| global.action == Action::CopyIn) {
            section.action = Action::UpdateDevice;
            self.update(&[section], false, QueueId::SYNC)?;
            self.complete_if_synchronous(QueueId::SYNC)?;
        }
        Ok(())
    }

    pub fn kernel(&mut self, host_function: usize) -> Result<(ImageKernel, Kernel)> {
        let (image, described, loaded) = self.images.kernels.get_mut(&host_function).ok_or_else(|| {
            Stop::unsupported("this region has no device code; link the program with `accscope cc`, `c++` or `fc`")
        })?;
        let kernel = match *loaded {
            Some(kernel) => kernel,
            None => {
                let [_, workers, lanes] = described.dimensions;
                *loaded.insert(self.device.kernel_for_gangs_of(
                    *image,
                    described.name,
                    workers.max(1) * lanes.max(32),
                )?)
            }
        };
        Ok((*described, kernel))
    }
}

#[test]
fn file_names_get_their_escapes_back() {
    assert_eq!(with_file_names_mended(r#".file 2 "\\303\\266 \\"a\\\\b.c""#), r#".file 2 "\303\266 \042a\134b.c""#);
}
