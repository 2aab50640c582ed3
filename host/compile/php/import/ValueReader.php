<?php

declare(strict_types=1);

namespace Tenon\Import;

use PhpToken;

/** Reads the values that a file spells out: scalars, arrays, class names and constants. It runs nothing. */
final class ValueReader
{
    private const MAX_CONSTANT_DEPTH = 8;
    private const ENDS = [',', ';', ')', ']', '}', '=>', ''];
    private const OPENERS = ['(', '[', '{', '${', '#['];

    /** @var list<PhpToken> */
    private array $tokens;
    private int $at = 0;

    public function __construct(private PhpFile $file, private Application $application, private int $depth = 0)
    {
        $this->tokens = $file->tokens();
    }

    /** What the file's first `return` gives, as in a file of settings. */
    public function returned(): mixed
    {
        return $this->seek('return') ? $this->value() : null;
    }

    /** What a method gives, which is an expression unless the method is one `return`, and null if it is absent. */
    public function returnedBy(string $method): mixed
    {
        if (!$this->seek('function', $method)) {
            return null;
        }
        $this->skipTo(['{', ';']);
        return $this->take('{') && $this->take('return') ? $this->value() : new Expression();
    }

    /** @return list<array<mixed>> The arguments of each call of a function, a method or an attribute. */
    public function calls(string $name): array
    {
        $calls = [];
        foreach ($this->tokens as $at => $token) {
            if (
                str_ends_with("\\$token->text", "\\$name")
                && $this->text($at + 1) === '('
                && $this->text($at - 1) !== 'function'
            ) {
                $this->at = $at + 2;
                $calls[] = $this->items();
            }
        }
        return $calls;
    }

    /** @return list<string> The words that a method may return, by itself or as an element of an array. */
    public function wordsReturnedBy(string $method): array
    {
        if (!$this->seek('function', $method)) {
            return [];
        }
        $this->skipTo(['{', ';']);
        $start = ++$this->at;
        $this->skipTo([]);
        [$words, $isReturn] = [[], false];
        for ($at = $start; $at < $this->at; $at++) {
            $isReturn = $this->text($at) === 'return' || ($isReturn && $this->text($at) !== ';');
            $isResult =
                in_array($this->text($at - 1), ['return', '?', ':', '=>'], true) && $this->text($at + 1) !== '=>';
            if ($isReturn && $isResult && preg_match('/^([\'"])([\w-]+)\1$/', $this->text($at), $match)) {
                $words[] = $match[2];
            }
        }
        return $words;
    }

    /** The value of a constant, or the default of a property if the name begins with `$`. */
    public function member(string $name): mixed
    {
        return $this->seek($name, '=') ? $this->value() : new Expression();
    }

    private function value(): mixed
    {
        $value = $this->operand();
        while ($this->take('.')) {
            $right = $this->operand();
            $value = is_scalar($value) && is_scalar($right) ? $value . $right : new Expression();
        }
        if (in_array($this->text($this->at), self::ENDS, true)) {
            return $value;
        }
        $this->skipTo([',', ';']);
        return new Expression();
    }

    private function operand(): mixed
    {
        $value = $this->primary();
        while ($this->text($this->at) === '->') {
            $name = $this->text($this->at + 1);
            $this->at += 2;
            $value = new Expression(
                $name,
                $value instanceof Expression ? $value : null,
                $this->take('(') ? $this->items() : [],
            );
        }
        return $value;
    }

    private function primary(): mixed
    {
        if (in_array($this->text($this->at), self::ENDS, true)) {
            return new Expression();
        }
        $token = $this->tokens[$this->at++];
        if ($token->is([T_STRING_CAST, T_ELLIPSIS])) {
            $value = $this->operand();
            return $token->is(T_ELLIPSIS) && is_array($value) ? new Expression() : $value;
        }
        return match (true) {
            $token->is([T_CONSTANT_ENCAPSED_STRING, T_LNUMBER, T_DNUMBER]) => eval("return $token->text;"),
            $token->is(T_START_HEREDOC) => $this->heredoc($token->text),
            $token->is('-') => is_numeric($number = $this->primary()) ? -$number : new Expression(),
            $token->is('['), $token->is(T_ARRAY) && $this->take('(') => $this->items(),
            $token->is('(') => $this->items()[0] ?? null,
            $token->is(T_NEW) => $this->instance(),
            $token->is([...PhpFile::NAMES, T_STATIC]) => $this->named($token->text),
            default => $this->unreadable($token),
        };
    }

    private function unreadable(PhpToken $token): Expression
    {
        if (in_array($token->text, self::OPENERS, true)) {
            $this->skipTo([]);
            $this->at++;
        }
        return new Expression();
    }

    private function instance(): Expression
    {
        $class = $this->file->resolve($this->text($this->at++));
        return new Expression('new', $class, $this->take('(') ? $this->items() : []);
    }

    private function heredoc(string $code): string|Expression
    {
        $isLiteral = true;
        do {
            $token = $this->tokens[$this->at++];
            $isLiteral = $isLiteral && $token->is([T_ENCAPSED_AND_WHITESPACE, T_END_HEREDOC]);
            $code .= $token->text;
        } while (!$token->is(T_END_HEREDOC));
        return $isLiteral ? eval("return $code;") : new Expression();
    }

    private function named(string $name): mixed
    {
        if ($this->take('(')) {
            return new Expression(ltrim($name, '\\'), null, $this->items());
        }
        if (!$this->take('::')) {
            $known = ['true' => true, 'false' => false, 'null' => null, 'php_eol' => "\n"];
            $name = strtolower(ltrim($name, '\\'));
            return array_key_exists($name, $known) ? $known[$name] : new Expression();
        }
        [$class, $member] = [$this->file->resolve($name), $this->text($this->at++)];
        if ($this->take('(')) {
            return new Expression($member, $class, $this->items());
        }
        if ($member === 'class') {
            return $class;
        }
        $file = $this->depth < self::MAX_CONSTANT_DEPTH ? $this->application->fileOf($class) : null;
        return $file ? (new self($file, $this->application, $this->depth + 1))->member($member) : new Expression();
    }

    /** @return array<mixed> The elements of an array, or the arguments of a call, up to the closing bracket. */
    private function items(): array
    {
        $items = [];
        while (!in_array($this->text($this->at), [')', ']', '}', ';', ''], true)) {
            if ($this->text($this->at + 1) === ':') {
                $this->at += 2;
                $items[$this->text($this->at - 2)] = $this->value();
            } else {
                $first = $this->value();
                if (!$this->take('=>')) {
                    $items[] = $first;
                } elseif (is_string($first) || is_int($first)) {
                    $items[$first] = $this->value();
                } else {
                    $this->value();
                    $items[] = new Expression();
                }
            }
            $this->take(',');
        }
        $this->at++;
        return $items;
    }

    /** Moves to the next of `$ends` outside brackets, or else to the bracket that closes the present one. */
    private function skipTo(array $ends): void
    {
        for ($depth = 0; ($text = $this->text($this->at)) !== ''; $this->at++) {
            $closes = in_array($text, [')', ']', '}'], true);
            if ($depth === 0 && ($closes || in_array($text, $ends, true))) {
                return;
            }
            $depth += (int) in_array($text, self::OPENERS, true) - (int) $closes;
        }
    }

    /** Moves past the first place that has these tokens in a row. */
    private function seek(string $first, ?string $second = null): bool
    {
        foreach ($this->tokens as $at => $token) {
            if ($token->text === $first && ($second === null || $this->text($at + 1) === $second)) {
                $this->at = $at + ($second === null ? 1 : 2);
                return true;
            }
        }
        return false;
    }

    private function take(string $text): bool
    {
        $isNext = $this->text($this->at) === $text;
        $this->at += (int) $isNext;
        return $isNext;
    }

    /** A token's text, which is empty past the end. A piece of a string must not pass for punctuation. */
    private function text(int $at): string
    {
        $token = $this->tokens[$at] ?? null;
        return $token?->is(T_ENCAPSED_AND_WHITESPACE) ? '"' : $token->text ?? '';
    }
}
