//! Names for memory that has none at run time, such as a private array, from what the front end says of the line that
//! touches it.

use crate::program::Program;
use accscope_abi::{Action, Indexing, Mention, Role, Sharing, SitePlan, root};
use accscope_trace::{Location, SiteId};

/// One line of device code, as a region runs it.
pub struct Statement {
    mentions: Vec<&'static Mention>,
    region: Option<&'static SitePlan>,
}

impl Statement {
    pub fn at(program: &Program, location: &Location, region: SiteId) -> Statement {
        let all = program.names_in(&location.file).flat_map(|names| &names.mentions);
        Statement { mentions: all.filter(|it| it.statement == location.line).collect(), region: program.site(region) }
    }

    /// Those that can make such an access come first.
    fn mentions(&self, writes: bool) -> Vec<&'static Mention> {
        let mut found = self.mentions.clone();
        found.sort_by_key(|mention| !mention.may_be(writes));
        found
    }

    pub fn mention(&self, name: &str, writes: bool) -> Option<&'static Mention> {
        self.mentions(writes).into_iter().find(|it| it.name == name || root(&it.name) == name)
    }

    /// How the line sets a variable.
    pub fn role(&self, name: &str) -> &'static Role {
        self.mention(name, true).map_or(&Role::Written, |it| &it.role)
    }

    fn is_mapped(&self, name: &str) -> bool {
        let mut operands = self.region.into_iter().flat_map(|plan| &plan.operands);
        operands.any(|operand| operand.action != Action::Name && operand.name == name)
    }

    pub fn is_device_pointer(&self, name: &str) -> bool {
        self.mention(name, false).is_some_and(|it| it.sharing == Sharing::DevicePointer)
    }

    /// The private array that the line reads or writes.
    pub fn private_variable(&self, writes: bool) -> Option<&'static str> {
        let rank = |mention: &Mention| {
            let is_aggregate = mention.indexing != Indexing::None || root(&mention.name) != mention.name;
            match (mention.sharing == Sharing::Private, is_aggregate) {
                (true, true) => Some(0),
                _ if self.is_mapped(root(&mention.name)) || self.is_mapped(&mention.name) => None,
                (false, true) => Some(1),
                (true, false) => Some(2),
                (false, false) => (writes && mention.role != Role::Read).then_some(3),
            }
        };
        let ranked = self.mentions.iter().filter_map(|&it| Some(((!it.may_be(writes), rank(it)?), it)));
        ranked.min_by_key(|&(rank, _)| rank).map(|(_, mention)| root(&mention.name))
    }

    /// Such as `pond%depth`, in the line's order.
    pub fn members(&self) -> impl Iterator<Item = &'static str> {
        self.mentions.iter().map(|mention| mention.name.as_str()).filter(|&name| root(name) != name)
    }

    /// The pointer that the line follows: a member of `parent` if it has one, else one that no clause names.
    pub fn pointer(
        &self,
        writes: bool,
        parent: Option<&str>,
        is_present: &dyn Fn(&str) -> bool,
    ) -> Option<&'static str> {
        let mut found = self.mentions(writes);
        found.sort_by_key(|mention| mention.indexing != Indexing::Last);
        let indexed = || found.iter().filter(|it| it.indexing != Indexing::None).map(|&it| it.name.as_str());
        let unmapped = || indexed().filter(|name| !self.is_mapped(name) && !is_present(name));
        let is_member = |name: &&str| root(name) != *name;
        let member = parent.and_then(|parent| {
            let of_parent = || indexed().filter(|name| root(name) == root(parent));
            of_parent().find(|name| is_member(name) && !is_present(name)).or(of_parent().next())
        });
        member.or(unmapped().find(is_member)).or(unmapped().next())
    }
}
