use serde_json::json;

use crate::{check_errors, check_results};

#[test]
fn arithmetic() {
    check_results(json!([
        ["sum", {"number1": 2, "number2": 3}, 5],
        ["sum", {"number1": 0.1, "number2": 0.2}, 0.3],
        ["substract", {"number1": 1234.56, "number2": 1234.55}, 0.01],
        ["sum", {"number1": 1.5, "number2": 1.5}, 3],
        ["sum", {"number1": 9007199254740993_u64, "number2": 2}, 9007199254740995_u64],
        ["substract", {"number1": 2, "number2": 3.5}, -1.5],
        ["multiply", {"number1": 19.99, "number2": 3}, 59.97],
        ["multiply", {"number1": 123456789, "number2": 987654321}, 121932631112635269_u64],
        ["multiply", {"number1": u64::MAX, "number2": u64::MAX}, 3.40282366920938e38],
        ["divide", {"number1": 7, "number2": 2}, 3.5],
        ["divide", {"number1": -8, "number2": 2}, -4],
        ["divide", {"number1": 1, "number2": 3}, 0.333333333333333],
        ["calculate_exponential", {"number": 3, "exponent": 39}, 4052555153018976267_u64],
        ["calculate_exponential", {"number": 2, "exponent": -2}, 0.25],
        ["calculate_exponential", {"number": -1, "exponent": u32::MAX}, -1],
        ["calculate_square_root", {"number": 144}, 12],
        ["calculate_nth_root", {"number": 1000, "root_degree": 3}, 10],
        ["calculate_nth_root", {"number": -27, "root_degree": 3}, -3],
        ["calculate_factorial", {"number": 0}, 1],
        ["calculate_factorial", {"number": 20}, 2432902008176640000_u64],
        ["calculate_factorial", {"number": 25.0}, 15511210043330985984000000_u128],
    ]));
}

#[test]
fn long_numbers_are_not_rounded_first() {
    let parsed = |table: &str| table.parse().unwrap();
    check_results(parsed(
        r#"[
        ["sum", {"number1": 18446744073709551615, "number2": 1}, 18446744073709551616],
        ["sum", {"number1": 12345678901234567.89, "number2": 1e-2}, 12345678901234567.9],
        ["substract", {"number1": 9007199254740993.5, "number2": 9007199254740994}, -0.5],
        ["substract", {"number1": 9007199254740993.5, "number2": 9007199254740993.5}, 0],
        ["divide", {"number1": -170141183460469231731687303715884105728, "number2": -1}, 1.70141183460469e38],
        ["calculate_mode", {"numbers": [7302145598120334817, 7302145598120334818, 7302145598120334818]}, [7302145598120334818]],
        ["calculate_median", {"numbers": [7302145598120334817, 7302145598120334818]}, 7302145598120334817.5],
        ["calculate_variance", {"numbers": [7302145598120334817, 7302145598120334819]}, 2]
    ]"#,
    ));
    check_errors(parsed(
        r#"[
        ["substract", {"number1": 10000000000000000000000000000000000000001, "number2": 1e40}, "38 digits"],
        ["sum", {"number1": 1e999, "number2": 1}, "within"]
    ]"#,
    ));
}

#[test]
fn statistics() {
    check_results(json!([
        ["calculate_mean", {"numbers": [1, 2, 2]}, 1.67],
        ["calculate_mean", {"numbers": [1.005]}, 1.01],
        ["calculate_median", {"numbers": [9, 1, 5]}, 5],
        ["calculate_median", {"numbers": [4, 1, 3, 2]}, 2.5],
        ["calculate_mode", {"numbers": [3, 1, 3, 2, 1.0]}, [1, 3]],
        ["calculate_variance", {"numbers": [2, 4, 4, 4, 5, 5, 7, 9]}, 4.57],
        ["calculate_standard_deviation", {"numbers": [2, 4, 4, 4, 5, 5, 7, 9]}, 2.14],
    ]));
}

#[test]
fn undefined_and_oversized_results_are_errors() {
    check_errors(json!([
        ["divide", {"number1": 1, "number2": 0}, "divide by zero"],
        ["multiply", {"number1": 1e308, "number2": 10}, "too large"],
        ["calculate_exponential", {"number": 9, "exponent": u32::MAX}, "too large"],
        ["calculate_exponential", {"number": 0, "exponent": -1}, "divide by zero"],
        ["calculate_exponential", {"number": -8, "exponent": 0.5}, "not a real number"],
        ["calculate_square_root", {"number": -4}, "odd degree"],
        ["calculate_nth_root", {"number": 4, "root_degree": 0}, "must not be 0"],
        ["calculate_factorial", {"number": 1e18}, "from 0 to 170"],
        ["calculate_factorial", {"number": 2.5}, "whole number"],
        ["calculate_mean", {"numbers": []}, "1 to 100000 numbers"],
        ["calculate_median", {"numbers": vec![0; 100_001]}, "1 to 100000 numbers"],
        ["calculate_variance", {"numbers": [1]}, "2 to 100000 numbers"],
    ]));
}
