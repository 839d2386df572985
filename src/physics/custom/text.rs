//! A system of typed equations as the case file gives it, before its formulas are parsed.

#[derive(Clone, Debug)]
pub struct NamedFormula {
    /// The dotted key, for messages.
    pub key: String,
    pub name: String,
    pub text: String,
}

#[derive(Clone, Debug, Default)]
pub struct SystemText {
    /// The fields that have equations.
    pub fields: Vec<String>,
    pub order: usize,
    /// The coefficient fields, whose values the case sets. One that is not given by a formula has an empty text.
    pub coefficients: Vec<NamedFormula>,
    pub define: Vec<NamedFormula>,
    pub auxiliary: Vec<NamedFormula>,
    pub ddt: Vec<NamedFormula>,
    pub step_limit: Option<NamedFormula>,
    pub diagnostics: Vec<NamedFormula>,
    /// The columns of the series that the equations conserve.
    pub conserved: Vec<String>,
    /// The boundary conditions, by axis and side. A periodic axis has none.
    pub faces: [[Vec<BoundaryRule>; 2]; 3],
}

#[derive(Clone, Debug)]
pub struct BoundaryRule {
    pub key: String,
    /// The field or the vector. `None` stands for all evolved fields that have no rule of their own.
    pub subject: Option<String>,
    pub condition: FieldCondition<String>,
}

/// A boundary condition, with formulas of type `F`. "mirror" is a gradient of 0, and "odd" a value of 0.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FieldCondition<F> {
    Value(F),
    Gradient(F),
    /// The field is extrapolated through the face with the slope that it has there.
    Extrapolate,
}

/// Finds `name` among the `known` names: as it is spelt, or else in another letter case if only one matches so.
pub fn match_spelling<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let alike: Vec<_> = known.into_iter().filter(|known| known.eq_ignore_ascii_case(name)).collect();
    alike.iter().find(|&&known| known == name).or(alike.first().filter(|_| alike.len() == 1)).copied()
}
