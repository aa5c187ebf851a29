//! Edits for data that is stale, unset, absent or mapped at the wrong size.

use super::places::Place;
use super::{Case, Written};
use accscope_frontend::directive::ClauseKind::*;
use accscope_frontend::directive::{Kind, Subscript, Variable};
use accscope_trace::Location;

impl<'a> Case<'a> {
    fn insert_each(&mut self, places: &[Place], directive: &str, sections: &[String], goes_before: bool) {
        for section in sections {
            places.iter().for_each(|place| self.insert(place, directive, section, goes_before));
        }
    }

    /// The places inside the construct that holds the data, if it is a `data` construct.
    fn while_mapped(&self, at: &Location) -> Vec<Place<'a>> {
        let (mut places, holders) = (self.places_around(at), self.shown());
        let holder = holders
            .iter()
            .find(|it| it.pragma.directive.kind == Kind::Data && it.items_named(self.name()).next().is_some());
        places.retain(|place| {
            holder
                .is_none_or(|holder| !holder.source.chain(holder.statement).any(|it| std::ptr::eq(it, place.statement)))
        });
        places
    }

    pub(super) fn add_to_region(&mut self, clauses: &[&str]) {
        let Some(region) = self.running() else { return };
        for section in self.sections(&self.finding.location) {
            clauses.iter().for_each(|clause| self.add_clause(region, &format!("{clause}({section})")));
        }
    }

    pub(super) fn bring_back(&mut self) {
        let (read, shown) = (&self.finding.location, self.shown());
        if let Some(region) = self.directive_at(read).filter(|it| it.statement.is_compute()) {
            self.add_clause(region, &format!("present({})", self.name()));
        }
        let is_inside =
            |at: &Written| at.source.path == read.file && (at.statement.first..=at.statement.last).contains(&read.line);
        for &at in shown.iter().rev().filter(|at| !is_inside(at) && at.pragma.directive.kind != Kind::EnterData) {
            self.change_clause(at, &[(Delete, CopyOut), (Create, CopyOut), (Create, Copy), (CopyIn, Copy)]);
        }
        let sections = self.sections(read);
        self.insert_each(&self.while_mapped(read), "update self", &self.renamed(&sections, read), true);
        for step in self.finding.steps.iter().filter(|step| step.location != *read) {
            if self.directives_around(&step.location).iter().any(|it| it.statement.is_compute()) {
                self.insert_each(
                    &self.while_mapped(&step.location),
                    "update self",
                    &self.renamed(&sections, &step.location),
                    false,
                );
            }
        }
        self.run_on_device();
    }

    /// Host code hands its data to a library that works on the device's copy.
    fn update_around_calls(&mut self) {
        for place in self.passing_calls() {
            let here = Location { file: place.source.path.into(), line: place.statement.first };
            let Some(section) = self.sections(&here).into_iter().next() else { continue };
            let words = ["device", "self"].map(|side| format!("update {side}({section})"));
            let [before, after] = words.each_ref().map(|it| place.source.directive(it, place.line()));
            self.propose(
                format!("add `{}` and `{}` around the call", words[0], words[1]),
                place.source.put_beside(place.statement, &before, &after),
            );
            self.insert(&place, "update device", &section, true);
        }
    }

    pub(super) fn send_up(&mut self) {
        self.update_around_calls();
        let Some(region) = self.region.map(|it| it.site.location()) else { return };
        let sections = self.sections(&region);
        let is_set_here = |code: &str| {
            let rest = code
                .strip_prefix(self.name())
                .filter(|rest| !rest.starts_with(|it: char| it.is_alphanumeric() || it == '_'));
            rest.is_some_and(|rest| rest.replace("==", "").contains('='))
        };
        let statements = self.sources.iter().flat_map(|source| source.statements.iter().map(move |it| (source, it)));
        let writes =
            statements.filter(|(source, it)| is_set_here(&it.code) && !source.chain(it).any(|it| it.is_compute()));
        let writes = Vec::from_iter(writes.map(|(source, it)| Location { file: source.path.into(), line: it.first }));
        // One that follows the only assignment holds for every region, whichever run.
        if let [only] = &writes[..] {
            self.insert_each(&self.while_mapped(only), "update device", &sections, false);
        }
        self.insert_each(
            &self.while_mapped(&region),
            "update device",
            &self.renamed(&sections, &self.finding.location),
            true,
        );
        for write in &writes {
            self.insert_each(&self.while_mapped(write), "update device", &sections, false);
        }
    }

    pub(super) fn initialise(&mut self) {
        self.update_around_calls();
        let mut directives = self.shown();
        directives.extend(self.directives_around(&self.finding.location));
        for at in directives {
            self.change_clause(at, &[(CopyOut, Copy), (Create, CopyIn), (Private, FirstPrivate)]);
        }
        self.send_up();
    }

    pub(super) fn map_absent(&mut self) {
        let Some(lookup) = self.directive_at(&self.finding.location) else { return };
        let written = lookup.items_named(self.name()).next().map(|(_, item)| item.text.clone());
        let sections = written.map_or_else(|| self.sections(&lookup.location()), |it| vec![it]);
        for (place, section) in self
            .places_around(&lookup.location())
            .iter()
            .flat_map(|it| sections.iter().map(move |section| (it, section)))
        {
            let Some(pragma) = place.statement.pragma().filter(|it| it.directive.kind == Kind::Data) else { continue };
            let holder = Written { source: place.source, statement: place.statement, pragma };
            ["copyin", "copy"]
                .into_iter()
                .for_each(|clause| self.add_clause(holder, &format!("{clause}({})", place.spell(section))));
        }
        self.change_clause(lookup, &[(Present, CopyIn), (Present, Copy)]);
        if lookup.items_named(self.name()).next().is_none() {
            self.add_to_region(&["copyin", "copy"]);
        }
    }

    /// Other extents that the author may have meant.
    fn extents(&self, item: &Variable) -> Vec<String> {
        let (name, mut extents) = (item.name(), vec![self.whole(&item.name())]);
        if let (false, [.., part]) = (self.is_fortran(), &item.parts[..]) {
            extents.extend(match &part.subscripts[..] {
                [Subscript::Index(length)] => vec![format!("{name}[0:{length}]")],
                [Subscript::Range { start, end: Some(length), .. }] => {
                    let start = start.as_deref().filter(|it| *it != "0");
                    let from_zero = start.map(|start| format!("{name}[0:{start}+{length}]"));
                    let as_last = start.map(|start| format!("{name}[{start}:{length}-({start})]"));
                    let longer = ["+1", "+2", "-1"].map(|by| format!("{name}[{}:{length}{by}]", start.unwrap_or("0")));
                    from_zero.into_iter().chain(as_last).chain(longer).collect()
                }
                _ => Vec::new(),
            });
        }
        extents
    }

    pub(super) fn resize(&mut self) {
        for at in self.shown() {
            // The mapping may know the data by another name.
            let name = self.name();
            let is_named = at.items_named(name).next().is_some();
            let is_meant = |item: &&Variable| item.text != item.name() && (!is_named || item.name() == name);
            for item in at.pragma.data().map(|(_, item)| item).filter(is_meant) {
                // The directives that update and unmap it must agree.
                let alike = at.source.pragmas().flat_map(|it| it.data().map(move |(_, own)| (it, own)));
                let alike =
                    Vec::from_iter(alike.filter(|(_, own)| own.text.replace(' ', "") == item.text.replace(' ', "")));
                for extent in self.extents(item).into_iter().filter(|it| *it != item.text) {
                    let edits = alike.iter().map(|(pragma, own)| at.source.respell(pragma, own.span.clone(), &extent));
                    self.propose(format!("change `{}` to `{extent}`", item.text), edits.collect());
                }
            }
        }
    }

    pub(super) fn map_target(&mut self) {
        let (name, mappings) = (self.name(), self.shown());
        let is_mapped = mappings.iter().any(|at| at.items_named(name).next().is_some());
        for &at in mappings.iter().rev().filter(|at| at.pragma.directive.kind == Kind::EnterData && is_mapped) {
            if let Some(place) =
                self.places_around(&at.location()).iter().find(|it| std::ptr::eq(it.statement, at.statement))
            {
                self.insert(place, "enter data attach", name, false);
            }
        }
        let mut holders = self.directives_around(&self.finding.location);
        holders.iter().for_each(|&at| self.change_clause(at, &[(DevicePtr, Copy), (DevicePtr, Present)]));
        holders.retain(|at| at.pragma.directive.kind == Kind::Data);
        for (at, section) in holders
            .iter()
            .flat_map(|&at| self.sections(&self.finding.location).into_iter().map(move |it| (at, it)))
            .collect::<Vec<_>>()
        {
            ["copyin", "copy"].into_iter().for_each(|clause| self.add_clause(at, &format!("{clause}({section})")));
        }
        self.add_to_region(&["copyin", "copy"]);
    }

    pub(super) fn attach_again(&mut self) {
        let places = self.region.map(|it| self.places_around(&it.site.location())).unwrap_or_default();
        for place in places.iter().rev() {
            let words =
                ["exit data detach", "enter data attach"].map(|it| format!("{it}({})", place.spell(self.name())));
            let lines = String::from_iter(words.iter().map(|it| place.source.directive(it, place.line())));
            self.propose(
                format!("add `{}` and `{}`", words[0], words[1]),
                place.source.put_beside(place.statement, &lines, ""),
            );
        }
    }

    pub(super) fn unmap(&mut self) {
        let (at, name) = (&self.finding.location, self.name());
        let Some(source) = self.source(at).filter(|_| self.directive_at(at).is_none()) else { return };
        let Some(free) = source.around(at.line).next().filter(|it| source.is_anchor(it)) else { return };
        let is_late = |it: &&crate::source::Statement| {
            it.kind() == Some(Kind::ExitData)
                && it.parent == free.parent
                && it.first > free.last
                && it.pragma().is_some_and(|it| it.data().any(|it| it.1.name() == name))
        };
        if let Some(late) = source.statements.iter().find(is_late) {
            let edits = [source.put_beside(free, source.text_of(late), ""), vec![source.remove(late)]].concat();
            self.propose(format!("move `exit data` to before `{name}` is freed"), edits);
        } else if let Some(place) = self.places_around(at).into_iter().find(|it| std::ptr::eq(it.statement, free)) {
            self.insert_each(&[place], "exit data delete", &self.sections(at), true);
        }
    }

    pub(super) fn adopt_loop(&mut self) {
        let Some(at) = self.directive_at(&self.finding.location) else { return };
        self.propose(
            "change `loop` to `parallel loop`".into(),
            vec![at.source.respell(at.pragma, 0.."loop".len(), "parallel loop")],
        );
    }

    /// The host's statement, or the loops around it, become a region.
    pub(super) fn run_on_device(&mut self) {
        let at = &self.finding.location;
        let Some(source) = self.source(at) else { return };
        let is_plain = |it: &&crate::source::Statement| source.within(it).all(|inner| inner.pragma().is_none());
        let statements = Vec::from_iter(source.around(at.line).take_while(is_plain).filter(|it| source.is_anchor(it)));
        let Some(section) = self.renamed(&self.sections(at), at).into_iter().next() else { return };
        for statement in statements.into_iter().rev() {
            let construct = format!("kernels present({section})");
            self.propose(
                format!("run the statement on the device, in `{construct}`"),
                source.enclose(statement, &construct),
            );
        }
    }
}
