/// Declares a struct with serde's traits, whose `Deserialize` refuses it unless its own
/// `fn is_sound(&self) -> bool` holds. A model checks there whatever its prediction relies on.
///
/// ```
/// sain_stats::stored_struct! {
///     struct Lookup {
///         values: Vec<f64>,
///         chosen: usize,
///     }
/// }
///
/// impl Lookup {
///     fn is_sound(&self) -> bool {
///         self.chosen < self.values.len()
///     }
/// }
/// ```
#[macro_export]
macro_rules! stored_struct {
    (
        $(#[$meta:meta])*
        $vis:vis struct $name:ident $(<$inner:ident>)? {
            $($(#[$field_meta:meta])* $field_vis:vis $field:ident: $type:ty,)*
        }
    ) => {
        $(#[$meta])*
        #[derive(::serde::Serialize)]
        $vis struct $name $(<$inner>)? {
            $($(#[$field_meta])* $field_vis $field: $type,)*
        }

        impl<'de $(, $inner: ::serde::Deserialize<'de>)?> ::serde::Deserialize<'de> for $name $(<$inner>)? {
            fn deserialize<D: ::serde::Deserializer<'de>>(form: D) -> ::std::result::Result<Self, D::Error> {
                #[derive(::serde::Deserialize)]
                struct Fields $(<$inner>)? {
                    $($(#[$field_meta])* $field: $type,)*
                }
                let Fields { $($field),* } = Fields::deserialize(form)?;
                let problem = concat!("the parts of a ", stringify!($name), " do not fit together");
                Some(Self { $($field),* }).filter(Self::is_sound).ok_or_else(|| ::serde::de::Error::custom(problem))
            }
        }
    };
}
