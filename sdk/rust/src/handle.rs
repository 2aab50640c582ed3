/// The ways out of a node. Derive it for an enum; `()` is the single handle `default`.
///
/// ```
/// use tenon_sdk::Handle;
///
/// #[derive(Handle)]
/// enum Lookup {
///     Default,
///     NotFound,
/// }
///
/// assert_eq!(Lookup::NAMES, ["default", "not_found"]);
/// ```
#[diagnostic::on_unimplemented(
    note = "a node returns `Result<()>`, or a `Result` of an enum that derives `Handle`"
)]
pub trait Handle {
    /// Every handle's name, in the order that a canvas shows them.
    const NAMES: &'static [&'static str];

    /// This handle's name, which is one of [`NAMES`](Self::NAMES).
    fn name(&self) -> &'static str;
}

impl Handle for () {
    const NAMES: &'static [&'static str] = &["default"];

    fn name(&self) -> &'static str {
        "default"
    }
}
