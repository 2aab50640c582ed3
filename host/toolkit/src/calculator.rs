//! Arithmetic and statistics.

use serde_json::Value;
use tenon_base::Fault;
use tenon_graph::fits_double;

use crate::arguments::{Arguments, invalid};
use crate::number::{decimal, decimal_sum, exact_or, exact_sum, result, two_decimals};
use crate::tool::ParameterType::{Integer, Number, Numbers};
use crate::{BuiltInTool, Toolkit};

const GUIDELINES: &str = "Use the calculator tools for arithmetic and statistics instead of working \
    figures out yourself. Each call does one operation, so split a longer expression into steps and \
    pass each result on unrounded.";

/// The factorial of any larger number overflows a double.
const MAX_FACTORIAL: i16 = 170;

pub(crate) fn toolkit() -> Toolkit {
    let pair = [Number.named("number1", "The left operand"), Number.named("number2", "The right operand")];
    let radicand = Number.named("number", "The number under the root");
    let list = [Numbers.named("numbers", "The values")];
    let tool = |name, description, required: &[_], handler| {
        BuiltInTool::new(name, description, required, &[], handler)
    };
    let tools = vec![
        tool("sum", "Adds two numbers.", &pair, |input| sum(input, 1)),
        // The misspelling is Studio's, and its files use this name in filters.
        tool("substract", "Subtracts number2 from number1.", &pair, |input| sum(input, -1)),
        tool("multiply", "Multiplies two numbers.", &pair, |input| {
            binary(input, i128::checked_mul, |a, b| a * b)
        }),
        tool("divide", "Divides number1 by number2.", &pair, divide),
        tool(
            "calculate_exponential",
            "Raises a number to a power.",
            &[Number.named("number", "The base"), Number.named("exponent", "The power")],
            power,
        ),
        tool("calculate_square_root", "Gives the square root of a number.", &[radicand], |input| {
            root(input.number("number")?, 2.0)
        }),
        tool(
            "calculate_nth_root",
            "Gives a root of any degree.",
            &[radicand, Number.named("root_degree", "The degree: 3 for a cube root")],
            |input| root(input.number("number")?, input.number("root_degree")?),
        ),
        tool(
            "calculate_factorial",
            "Gives the factorial of a whole number.",
            &[Integer.named("number", "From 0 to 170")],
            factorial,
        ),
        tool("calculate_mean", "Gives the average of a list, to two decimals.", &list, |input| {
            two_decimals(mean(&input.numbers("numbers", 1)?))
        }),
        tool("calculate_median", "Gives the middle value of a list.", &list, median),
        tool("calculate_mode", "Lists the most frequent values of a list, smallest first.", &list, mode),
        tool(
            "calculate_standard_deviation",
            "Gives the sample standard deviation (over n-1) of a list, to two decimals.",
            &list,
            |input| two_decimals(variance(input)?.sqrt()),
        ),
        tool(
            "calculate_variance",
            "Gives the sample variance (over n-1) of a list, to two decimals.",
            &list,
            |input| two_decimals(variance(input)?),
        ),
    ];
    Toolkit { guidelines: GUIDELINES, tools }
}

fn binary(
    input: &Arguments,
    on_integers: fn(i128, i128) -> Option<i128>,
    on_floats: fn(f64, f64) -> f64,
) -> Result<Value, Fault> {
    let exact = input.exact("number1").zip(input.exact("number2")).and_then(|(a, b)| on_integers(a, b));
    exact_or(exact, on_floats(input.number("number1")?, input.number("number2")?))
}

/// A term too long for a double is added exactly or refused, because rounding could erase a small difference.
fn sum(input: &Arguments, sign: i8) -> Result<Value, Fault> {
    let approximate = decimal_sum(input.number("number1")?, f64::from(sign) * input.number("number2")?);
    let terms = [input.digits("number1"), input.digits("number2")];
    if terms.into_iter().all(fits_double) {
        let exact = input.exact("number1").zip(input.exact("number2")).map(|(a, b)| a + i128::from(sign) * b);
        return exact_or(exact, approximate);
    }
    exact_sum(terms, sign)
        .ok_or_else(|| invalid("the result would have more than 38 digits; round the numbers first"))
}

fn divide(input: &Arguments) -> Result<Value, Fault> {
    if input.number("number2")? == 0.0 {
        return Err(invalid("cannot divide by zero: `number2` must not be 0"));
    }
    binary(input, |a, b| (a.checked_rem(b)? == 0).then(|| a / b), |a, b| a / b)
}

fn power(input: &Arguments) -> Result<Value, Fault> {
    let integers = input.exact("number").zip(input.exact("exponent"));
    let exact = integers.and_then(|(base, exponent)| base.checked_pow(exponent.try_into().ok()?));
    exact_or(exact, raise(input.number("number")?, input.number("exponent")?)?)
}

fn raise(base: f64, exponent: f64) -> Result<f64, Fault> {
    if base == 0.0 && exponent < 0.0 {
        return Err(invalid("cannot divide by zero: 0 has no negative power or root"));
    }
    Ok(base.powf(exponent))
}

fn root(number: f64, degree: f64) -> Result<Value, Fault> {
    if degree == 0.0 {
        return Err(invalid("`root_degree` must not be 0"));
    }
    if number < 0.0 && degree.abs() % 2.0 != 1.0 {
        return Err(invalid("a negative number has a real root only of an odd degree"));
    }
    result(raise(number.abs(), degree.recip())?.copysign(number))
}

fn factorial(input: &Arguments) -> Result<Value, Fault> {
    let factors = 1..=input.integer("number", 0..=MAX_FACTORIAL)?;
    let exact = factors.clone().map(i128::from).try_fold(1, i128::checked_mul);
    exact_or(exact, factors.map(f64::from).product())
}

fn mean(numbers: &[f64]) -> f64 {
    numbers.iter().sum::<f64>() / numbers.len() as f64
}

fn variance(input: &Arguments) -> Result<f64, Fault> {
    let mut numbers = input.numbers("numbers", 2)?;
    // Long integers may differ only in digits that a double drops, and a shift keeps the variance.
    if let Some(integers) = sorted_integers(input) {
        numbers = integers.iter().map(|integer| integer.abs_diff(integers[0]) as f64).collect();
    }
    let mean = mean(&numbers);
    Ok(numbers.iter().map(|number| (number - mean).powi(2)).sum::<f64>() / (numbers.len() - 1) as f64)
}

fn sorted(input: &Arguments) -> Result<Vec<f64>, Fault> {
    let mut numbers = input.numbers("numbers", 1)?;
    numbers.sort_unstable_by(f64::total_cmp);
    Ok(numbers)
}

fn sorted_integers(input: &Arguments) -> Option<Vec<i128>> {
    let mut integers = input.exact_list("numbers")?;
    integers.sort_unstable();
    Some(integers)
}

fn median(input: &Arguments) -> Result<Value, Fault> {
    let numbers = sorted(input)?;
    let (low, high) = ((numbers.len() - 1) / 2, numbers.len() / 2);
    let twice = sorted_integers(input).and_then(|integers| integers[low].checked_add(integers[high]));
    let exact = twice.and_then(|twice| decimal(twice.checked_mul(5)?, 1));
    exact.map_or_else(|| result(numbers[low].midpoint(numbers[high])), Ok)
}

fn mode(input: &Arguments) -> Result<Value, Fault> {
    let numbers = sorted(input)?;
    match sorted_integers(input) {
        Some(integers) => most_frequent(&integers).map(|integer| exact_or(Some(integer), 0.0)).collect(),
        None => most_frequent(&numbers).map(result).collect(),
    }
}

fn most_frequent<T: PartialEq + Copy>(sorted: &[T]) -> impl Iterator<Item = T> {
    let runs = || sorted.chunk_by(|a, b| a == b);
    let longest = runs().map(<[T]>::len).max();
    runs().filter(move |run| Some(run.len()) == longest).map(|run| run[0])
}
