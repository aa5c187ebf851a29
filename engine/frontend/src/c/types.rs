//! As much of a type as decides how a variable travels. In a template it is what all the instances have in common, and
//! generated code takes the exact type from `__typeof__`.

use crate::facts::{Kind, TypeId, Types};

/// The name of every lambda's type.
const CLOSURE: &str = "closure";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Type {
    pub base: Base,
    /// From the variable inwards: `double *a[3]` is an array of pointers.
    pub layers: Vec<Layer>,
    /// The base is `const`.
    pub constant: bool,
    /// The variable itself is.
    pub is_read_only: bool,
    pub reference: bool,
    /// The base in each instance.
    pub instances: Vec<TypeId>,
    /// Of the variable, in its largest instance.
    pub most_bytes: Option<i64>,
    /// For each layer and the base, where the instances agree.
    sizes: Vec<Option<i64>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) enum Base {
    /// With its bytes.
    Integer(i64),
    Real(i64),
    Complex,
    /// A structure, class, union or closure.
    Record(String),
    /// The instances differ.
    #[default]
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Layer {
    /// `length`: that of a parameter declared as an array.
    Pointer {
        restrict: bool,
        length: Option<String>,
    },
    /// `length`: where the instances agree. `variable`: it is known only at run time. `is_sized`: not `extern T a[]`.
    Array {
        length: Option<i64>,
        variable: bool,
        is_sized: bool,
    },
    Function,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shape {
    Scalar,
    Pointer,
    Array,
    Record,
    Unknown,
}

impl Type {
    pub fn of(types: &Types, mut instances: Vec<TypeId>) -> Type {
        let mut ty = Type::default();
        while let Some(&first) = instances.first() {
            let all = |holds: &dyn Fn(Kind) -> bool| instances.iter().all(|&it| holds(types.kind(it)));
            let bytes = types.bytes(first).filter(|&bytes| instances.iter().all(|&it| types.bytes(it) == Some(bytes)));
            if ty.sizes.is_empty() {
                ty.is_read_only = instances.iter().all(|it| it.constant);
                ty.most_bytes = instances.iter().filter_map(|&it| types.bytes(it)).max();
            }
            ty.sizes.push(bytes);
            ty.layers.push(match types.kind(first) {
                Kind::Pointer if all(&|it| it == Kind::Pointer) => {
                    Layer::Pointer { restrict: instances.iter().all(|it| it.restrict), length: None }
                }
                Kind::Array { length, variable } if all(&|it| matches!(it, Kind::Array { .. })) => {
                    let is_sized = all(&|it| it != Kind::Array { length: None, variable: false });
                    Layer::Array { length: length.filter(|_| all(&|it| it == types.kind(first))), variable, is_sized }
                }
                Kind::Function => Layer::Function,
                own => {
                    let is_closure = |&it: &TypeId| types.is_closure(it);
                    ty.base = match own {
                        _ if all(&|it| matches!(it, Kind::Integer { .. } | Kind::Enumeration)) => {
                            bytes.map_or(Base::Unknown, Base::Integer)
                        }
                        Kind::Real(bytes) if all(&|it| it == own) => Base::Real(bytes),
                        Kind::Complex if all(&|it| it == own) => Base::Complex,
                        Kind::Record if instances.iter().all(is_closure) => Base::Record(CLOSURE.into()),
                        Kind::Record if all(&|it| it == own) && !instances.iter().any(is_closure) => {
                            Base::Record(types.name(first).into())
                        }
                        _ => Base::Unknown,
                    };
                    ty.constant = instances.iter().all(|it| it.constant);
                    return Type { instances, ..ty };
                }
            });
            instances = instances.into_iter().map(|it| types.element(it)).collect::<Option<_>>().unwrap_or_default();
            // What is left of a pointer to `void`.
            ty.base = Base::Integer(1);
        }
        ty
    }

    pub fn pointer_to(mut self) -> Type {
        self.layers.insert(0, Layer::Pointer { restrict: false, length: None });
        self.sizes.insert(0, Some(8));
        self.most_bytes = Some(8);
        self
    }

    pub fn shape(&self) -> Shape {
        match (self.layers.as_slice(), &self.base) {
            ([Layer::Pointer { .. }, Layer::Function, ..] | [Layer::Function, ..], _) => Shape::Scalar,
            ([Layer::Pointer { .. }, ..], _) => Shape::Pointer,
            ([Layer::Array { .. }, ..], _) => Shape::Array,
            ([], Base::Record(_)) => Shape::Record,
            ([], Base::Unknown) => Shape::Unknown,
            ([], _) => Shape::Scalar,
        }
    }

    /// The type of `x[0]`.
    pub fn element(&self) -> Type {
        match self.layers.split_first() {
            Some((_, layers)) => Type {
                layers: layers.to_vec(),
                most_bytes: self.sizes.get(1).copied().flatten(),
                sizes: self.sizes[1..].to_vec(),
                reference: false,
                ..self.clone()
            },
            None => Type::default(),
        }
    }

    /// The type of `x.name` or `x->name`.
    pub fn member(&self, types: &Types, name: &str) -> Type {
        let fields = self.instances.iter().map(|&record| Some(types.field(record, name)?.ty));
        Type::of(types, fields.collect::<Option<_>>().unwrap_or_default())
    }

    pub fn is_same_record(&self, other: &Type) -> bool {
        self.instances.iter().map(|it| it.entry).eq(other.instances.iter().map(|it| it.entry))
    }

    pub fn is_closure(&self) -> bool {
        self.base == Base::Record(CLOSURE.into())
    }

    pub fn is_restrict(&self) -> bool {
        matches!(self.layers.first(), Some(Layer::Pointer { restrict: true, .. }))
    }

    /// Whether the variable itself cannot change. A structure may have `mutable` members.
    pub fn is_constant(&self) -> bool {
        self.constant
            && !self.reference
            && !matches!(self.base, Base::Record(_) | Base::Unknown)
            && self.layers.iter().all(|layer| matches!(layer, Layer::Array { .. }))
    }

    pub fn constant_bounds(&self) -> Option<Vec<(i64, i64)>> {
        let along = |layer: &Layer| match layer {
            Layer::Array { length, .. } => Some((0, (*length)? - 1)),
            _ => None,
        };
        self.layers.iter().map(along).collect()
    }

    pub fn has_variable_size(&self) -> bool {
        self.layers.iter().any(|layer| matches!(layer, Layer::Array { variable: true, .. }))
    }

    pub fn bytes(&self) -> Option<i64> {
        *self.sizes.first()?
    }
}
