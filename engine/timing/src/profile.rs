//! What `accscope calibrate` measures of one machine, stored as TOML.

use accscope_device::{DeviceInfo, Limits};
use accscope_trace::DeviceKind;
use serde::{Deserialize, Serialize};

pub const PROFILE_FORMAT: u32 = 1;

const BUILT_IN: [(&str, &str); 2] =
    [("h100", include_str!("../profiles/h100.toml")), ("h200", include_str!("../profiles/h200.toml"))];

#[derive(Debug, thiserror::Error)]
pub enum ProfileError {
    #[error("machine `{name}` is not h100 or h200, and cannot be read as a profile file: {cause}{hint}")]
    Unreadable { name: String, cause: std::io::Error, hint: String },
    #[error("the machine profile has format {0}, from a newer accscope; this one reads formats up to {PROFILE_FORMAT}")]
    TooNew(u32),
    #[error("the machine profile is not valid: {0}")]
    Invalid(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    pub format: u32,
    pub name: String,
    pub hardware: Hardware,
    pub host: HostCosts,
    pub kernel: KernelCosts,
    pub heap: HeapCosts,
    pub transfers: TransferCosts,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hardware {
    pub memory_bytes: u64,
    pub l2_bytes: u64,
    pub multiprocessors: u32,
    pub threads_per_multiprocessor: u32,
    pub gangs_per_multiprocessor: u32,
    pub registers_per_multiprocessor: u32,
    pub shared_bytes_per_multiprocessor: u32,
    pub copy_engines: u32,
}

/// Time on the host thread.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HostCosts {
    pub launch_ns: f64,
    /// Added to each kernel's first launch, and to the run's first copy.
    #[serde(default)]
    pub first_launch_ns: f64,
    #[serde(default)]
    pub first_copy_ns: f64,
    /// From the end of the last piece of work until a wait returns.
    pub wait_ns: f64,
    pub order_ns: f64,
    pub allocate: Curve,
    /// For an allocation that takes the program's device memory to a new peak.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grow: Option<Curve>,
    pub free: Curve,
    /// Locking the program's own pages, for `transfers=pinned`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pin: Option<Curve>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KernelCosts {
    /// From the end of one kernel to the start of the next on its queue.
    pub gap_ns: f64,
    /// An empty kernel, from its first instruction to its last.
    pub empty_ns: f64,
    /// Starting one gang, over the whole device.
    pub gang_ns: f64,
    pub memory_bytes_per_ns: f64,
    pub l2_bytes_per_ns: f64,
    /// Dependent loads, by where they hit.
    pub memory_latency_ns: f64,
    pub l2_latency_ns: f64,
    pub l1_latency_ns: f64,
    /// One multiprocessor's time for each 128-byte line that a warp touches.
    pub line_ns: f64,
    /// Atomic operations of all lanes on one address.
    pub atomic_ns: f64,
    /// One multiprocessor's time per warp instruction, when it has many warps to choose from.
    pub throughput_ns: InstructionCosts,
    /// The time of each instruction in a dependent chain.
    pub latency_ns: InstructionCosts,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct InstructionCosts {
    pub float32: f64,
    pub float64: f64,
    pub integer: f64,
    pub integer_division: f64,
    pub float32_division: f64,
    pub float64_division: f64,
    pub conversion: f64,
    pub barrier: f64,
}

/// Device `malloc` with its `free`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HeapCosts {
    /// `[bytes, lanes, warps, nanoseconds]`: a launch's time over its calls, when that many warps call at once, each
    /// with that many lanes.
    pub samples: Vec<[u64; 4]>,
    /// Likewise for each caller's first call, which finds no free block of its size.
    #[serde(default)]
    pub first_calls: Vec<[u64; 4]>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TransferCosts {
    pub staged_up: CopyCost,
    pub staged_down: CopyCost,
    pub pageable_up: CopyCost,
    pub pageable_down: CopyCost,
    pub pinned_up: CopyCost,
    pub pinned_down: CopyCost,
    pub on_device: CopyCost,
    pub fill: CopyCost,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CopyCost {
    /// In the call, with the queue empty.
    pub host: Curve,
    /// Between the copy's two CUDA events.
    pub device: Curve,
    /// For host memory that has not been copied this way before, where that differs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first: Option<Box<CopyCost>>,
}

/// Measured `[bytes, nanoseconds]` points in rising order of size. Linear between them, and in proportion beyond the last.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Vec<[u64; 2]>")]
pub struct Curve(Vec<[u64; 2]>);

impl TryFrom<Vec<[u64; 2]>> for Curve {
    type Error = &'static str;

    fn try_from(points: Vec<[u64; 2]>) -> Result<Curve, Self::Error> {
        let rises = points.first().is_some_and(|first| first[0] > 0) && points.is_sorted_by(|a, b| a[0] < b[0]);
        if rises { Ok(Curve(points)) } else { Err("a curve needs [bytes, nanoseconds] points in rising order of size") }
    }
}

impl Curve {
    pub fn at(&self, bytes: u64) -> f64 {
        let above = self.0.partition_point(|point| point[0] < bytes);
        let point = |index: usize| self.0.get(index).map(|point| point.map(|value| value as f64));
        match (above.checked_sub(1).and_then(point), point(above)) {
            (Some([x0, y0]), Some([x1, y1])) => y0 + (y1 - y0) * (bytes as f64 - x0) / (x1 - x0),
            (Some([last_bytes, last_ns]), None) => last_ns * bytes as f64 / last_bytes,
            (None, first) => first.map_or(0.0, |[_, ns]| ns),
        }
    }
}

impl Profile {
    /// `h100`, `h200`, or the path of a profile file.
    pub fn load(name: &str) -> Result<Profile, ProfileError> {
        if let Some((_, text)) = BUILT_IN.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)) {
            return Profile::parse(text);
        }
        let text = std::fs::read_to_string(name).map_err(|cause| {
            let near = accscope_settings::nearest(name, BUILT_IN.map(|(known, _)| known));
            let hint = near.map_or(String::new(), |near| format!("; did you mean `{near}`?"));
            ProfileError::Unreadable { name: name.into(), cause, hint }
        })?;
        Profile::parse(&text)
    }

    pub fn parse(text: &str) -> Result<Profile, ProfileError> {
        #[derive(Deserialize)]
        struct Version {
            format: u32,
        }
        let invalid = |error: toml::de::Error| ProfileError::Invalid(error.to_string());
        let Version { format } = toml::from_str(text).map_err(invalid)?;
        if format > PROFILE_FORMAT {
            return Err(ProfileError::TooNew(format));
        }
        let profile: Profile = toml::from_str(text).map_err(invalid)?;
        let (hardware, kernel) = (&profile.hardware, &profile.kernel);
        let divisors = [
            ("multiprocessors", f64::from(hardware.multiprocessors)),
            ("threads_per_multiprocessor", f64::from(hardware.threads_per_multiprocessor)),
            ("l2_bytes", hardware.l2_bytes as f64),
            ("memory_bytes_per_ns", kernel.memory_bytes_per_ns),
            ("l2_bytes_per_ns", kernel.l2_bytes_per_ns),
        ];
        match divisors.iter().find(|(_, value)| value.is_nan() || *value <= 0.0) {
            Some((key, _)) => Err(ProfileError::Invalid(format!("`{key}` must be above 0"))),
            None => Ok(profile),
        }
    }

    pub fn to_text(&self) -> String {
        toml::to_string(self).expect("a profile is plain tables")
    }

    pub fn limits(&self) -> Limits {
        Limits {
            multiprocessors: self.hardware.multiprocessors,
            threads_per_multiprocessor: self.hardware.threads_per_multiprocessor,
            gangs_per_multiprocessor: self.hardware.gangs_per_multiprocessor,
            registers_per_multiprocessor: self.hardware.registers_per_multiprocessor,
            shared_bytes_per_multiprocessor: self.hardware.shared_bytes_per_multiprocessor,
        }
    }

    /// The device that the simulator presents for this machine.
    pub fn simulated_device(&self) -> DeviceInfo {
        DeviceInfo {
            kind: DeviceKind::Sim,
            name: self.name.clone(),
            memory_bytes: self.hardware.memory_bytes,
            limits: self.limits(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn built_in_profiles_read_back() {
        for (name, _) in BUILT_IN {
            let profile = Profile::load(name).unwrap();
            assert_eq!(Profile::parse(&profile.to_text()).unwrap(), profile);
            assert_eq!(
                Profile::parse(&format!("\u{feff}{}", profile.to_text().replace('\n', "\r\n"))).unwrap(),
                profile
            );
        }
    }

    #[test]
    fn bad_profiles_name_the_cause() {
        let text = Profile::load("h100").unwrap().to_text();
        let message = |from, to| Profile::parse(&text.replace(from, to)).unwrap_err().to_string();
        assert!(message("format = 1", "format = 9").contains("format 9, from a newer accscope"));
        assert!(message("multiprocessors = 132", "multiprocessors = 0").contains("`multiprocessors` must be above 0"));
        assert!(message("launch_ns", "lunch_ns").contains("lunch_ns"));
        assert!(Profile::load("h10").unwrap_err().to_string().ends_with("did you mean `h100`?"));
    }

    #[test]
    fn curves_interpolate() {
        let curve = Curve::try_from(vec![[8, 100], [108, 300]]).unwrap();
        assert_eq!([1, 8, 58, 108, 216].map(|bytes| curve.at(bytes)), [100.0, 100.0, 200.0, 300.0, 600.0]);
    }
}
