//! Spells the bytes of a variable as the user would: `a[7]`, `u(3,12)`.

use accscope_trace::NameId;

#[derive(Clone, Debug, Default)]
pub struct Variable {
    pub name: NameId,
    pub fortran: bool,
    /// Its clause has subscripts, so even a single element is no scalar.
    pub is_section: bool,
    /// One row of a table of pointers, and the clause that names them all.
    pub row_of: Option<&'static str>,
    /// 0 when unknown.
    pub element_bytes: u32,
    /// From the array's first element to the first mapped byte.
    pub skipped_bytes: i64,
    /// Lower bound and extent, fastest first. Empty for a scalar, and for a pointer's target.
    pub dimensions: Box<[(i64, i64)]>,
}

impl Variable {
    pub fn is_scalar(&self, mapped_bytes: u64) -> bool {
        !self.is_section && self.is_one_object(mapped_bytes)
    }

    pub fn is_one_object(&self, mapped_bytes: u64) -> bool {
        self.dimensions.is_empty() && self.skipped_bytes == 0 && u64::from(self.element_bytes) == mapped_bytes
    }

    /// The element at `offset` from the first mapped byte, in backquotes. It may lie outside the mapping.
    pub fn element(&self, name: &str, offset: i64, mapped_bytes: u64) -> String {
        if self.is_scalar(mapped_bytes) && (0..mapped_bytes as i64).contains(&offset) {
            return format!("`{name}`");
        }
        if self.element_bytes == 0 {
            return format!("byte {} of `{name}`", offset + self.skipped_bytes);
        }
        let mut index = (offset + self.skipped_bytes).div_euclid(i64::from(self.element_bytes));
        let (slowest, faster) =
            self.dimensions.split_last().unwrap_or((if self.fortran { &(1, 0) } else { &(0, 0) }, &[]));
        let mut subscripts = Vec::new();
        for &(lower, extent) in faster {
            subscripts.push((lower + index.rem_euclid(extent.max(1))).to_string());
            index = index.div_euclid(extent.max(1));
        }
        subscripts.push((slowest.0 + index).to_string());
        if self.fortran {
            return format!("`{name}({})`", subscripts.join(","));
        }
        subscripts.extend(self.row_of.map(|_| "...".into()));
        subscripts.reverse();
        format!("`{name}[{}]`", subscripts.join("]["))
    }

    /// How a clause would name the mapped bytes.
    pub fn section(&self, name: &str, mapped_bytes: u64) -> String {
        if let Some(table) = self.row_of {
            return table.into();
        }
        let element = i64::from(self.element_bytes);
        if self.fortran || element == 0 || self.is_scalar(mapped_bytes) || self.dimensions.len() > 1 {
            return name.into();
        }
        format!("{name}[{}:{}]", self.skipped_bytes / element, mapped_bytes as i64 / element)
    }
}

#[test]
fn elements_read_as_in_the_source() {
    let c = Variable { element_bytes: 4, skipped_bytes: 8, ..Variable::default() };
    assert_eq!([c.element("a", 5, 40), c.element("a", -4, 40), c.section("a", 40)], ["`a[3]`", "`a[1]`", "a[2:10]"]);
    let grid = Variable { element_bytes: 8, dimensions: [(0, 10), (1, 5)].into(), ..Variable::default() };
    assert_eq!(grid.element("u", 8 * 23, 400), "`u[3][3]`");
    assert_eq!(Variable { fortran: true, ..grid }.element("u", 8 * 24, 400), "`u(4,3)`");
    assert_eq!(Variable { element_bytes: 8, ..Variable::default() }.element("s", 4, 8), "`s`");
}
