<?php

namespace Tenon\Studio;

/** What PHP source declares and uses, read from its tokens. All names are full ones, with no leading backslash. */
final class Outline
{
    /** A file whose statements all begin with one of these only declares things. */
    private const DECLARATIONS = [
        T_DECLARE, T_NAMESPACE, T_USE, T_ATTRIBUTE, T_ABSTRACT, T_FINAL, T_READONLY, T_CLASS, T_INTERFACE, T_TRAIT,
        T_ENUM, T_FUNCTION, T_CONST, T_REQUIRE, T_REQUIRE_ONCE, T_INCLUDE_ONCE, T_CLOSE_TAG, T_INLINE_HTML, ';', '}',
    ];
    /** The beginnings of other statements that only prepare for a class, and so do not make its file a script. */
    private const SET_UP = '/^(if\(!)?\\\\?(defined?|class_alias|(class|function)_exists|ini_set|error_reporting'
        . '|set_time_limit|date_default_timezone_set|setlocale|mb_internal_encoding|bcscale)\(/i';
    private const NAMES = [T_STRING, T_NAME_QUALIFIED, T_NAME_FULLY_QUALIFIED];
    private const BUILT_IN_TYPES = [
        'self', 'parent', 'int', 'float', 'string', 'bool', 'true', 'false', 'null', 'mixed', 'object', 'iterable',
    ];

    /** @var list<string> */
    public array $classes = [];
    /** @var list<string> */
    public array $functions = [];
    /** @var list<array{line: int, class: string, method: ?string}> The method is that of a static call. */
    public array $usedClasses = [];
    /** @var list<array{line: int, names: list<string>}> Each call, with the names that PHP would try. */
    public array $calls = [];
    /** Whether it includes files, which may declare anything. */
    public bool $includes = false;

    /** @var list<\PhpToken> */
    private array $tokens;
    private bool $hasStatements = false;
    private string $namespace = '';
    /** @var array<string, string> What `use` has imported, by its alias in lower case. */
    private array $imports = [];
    /** @var list<'namespace'|'class'|'code'|'attribute'> What each open brace or bracket holds. */
    private array $blocks = [];
    private string $nextBrace = 'code';

    public function __construct(public readonly string $code)
    {
        $tokens = \PhpToken::tokenize($code);
        $this->tokens = array_values(array_filter($tokens, fn (\PhpToken $token) => !$token->isIgnorable()));
        for ($at = 0; $at < count($this->tokens); $at++) {
            $at = $this->read($at);
        }
    }

    /** Whether it declares a class, and has no statements. */
    public function isClassSource(): bool
    {
        return $this->classes !== [] && !$this->hasStatements;
    }

    /** @return list<string> The classes and the functions, in lower case. */
    public function declared(): array
    {
        return array_map(strtolower(...), [...$this->classes, ...$this->functions]);
    }

    /** Whether the code asks if a class or a function exists, and so may do without it. */
    public function mayBeOptional(string $name): bool
    {
        $shortName = preg_quote(basename(strtr($name, '\\', '/')), '/');
        return preg_match("/_exists\\([^)]{0,200}\\b$shortName\\b/", $this->code) === 1;
    }

    /** Returns the last position that it has read. */
    private function read(int $at): int
    {
        $block = $this->blocks[count($this->blocks) - 1] ?? 'namespace';
        $beginsStatement = $at === 0 || $this->is($at - 1, ';', '{', '}', T_CLOSE_TAG, T_INLINE_HTML);
        if ($block === 'namespace' && $beginsStatement && !$this->is($at, ...self::DECLARATIONS)) {
            $beginning = implode(array_slice($this->tokens, $at, 5));
            $this->hasStatements = $this->hasStatements || !preg_match(self::SET_UP, $beginning);
        }
        if ($this->is($at - 1, T_DOUBLE_COLON, T_OBJECT_OPERATOR, T_NULLSAFE_OBJECT_OPERATOR) && !$this->is($at, '{')) {
            return $at;
        }
        if ($this->is($at, T_FUNCTION) && $this->is($at + 1, T_AMPERSAND_NOT_FOLLOWED_BY_VAR_OR_VARARG)) {
            // The function returns a reference, and its name comes after the sign.
            array_splice($this->tokens, $at + 1, 1);
        }
        $name = $this->is($at + 1, ...self::NAMES) ? $this->tokens[$at + 1]->text : null;
        if ($this->is($at, '{', T_CURLY_OPEN, T_DOLLAR_OPEN_CURLY_BRACES)) {
            [$this->blocks[], $this->nextBrace] = [$this->nextBrace, 'code'];
        } elseif ($this->is($at, T_ATTRIBUTE, '[')) {
            $this->blocks[] = $this->is($at, T_ATTRIBUTE) ? 'attribute' : 'code';
        } elseif ($this->is($at, '}', ']')) {
            array_pop($this->blocks);
        } elseif ($this->is($at, T_NAMESPACE)) {
            [$this->namespace, $this->imports] = [$name ? "$name\\" : '', []];
            $this->nextBrace = $this->is($at + 1, '{') || $this->is($at + 2, '{') ? 'namespace' : 'code';
            return $name ? $at + 1 : $at;
        } elseif ($this->is($at, T_USE) && $block === 'namespace' && !$this->is($at + 1, '(')) {
            return $this->readImports($at + 1);
        } elseif ($this->is($at, T_CLASS, T_INTERFACE, T_TRAIT, T_ENUM) && !$this->is($at + 1, ':')) {
            $this->nextBrace = 'class';
            array_push($this->classes, ...($name ? [$this->namespace . $name] : []));
        } elseif ($this->is($at, T_FUNCTION) && $block === 'class' && $this->isWord($at + 1)) {
            return $at + 1;
        } elseif ($this->is($at, T_FUNCTION)) {
            array_push($this->functions, ...($name ? [$this->namespace . $name] : []));
            return $name ? $at + 1 : $at;
        } elseif ($this->is($at, T_REQUIRE, T_REQUIRE_ONCE, T_INCLUDE, T_INCLUDE_ONCE, T_EVAL)) {
            $this->includes = true;
        } elseif ($this->is($at, ...self::NAMES) && $block !== 'attribute') {
            $this->readName($at, $block);
        }
        return $at;
    }

    private function readName(int $at, string $block): void
    {
        [$name, $line] = [$this->tokens[$at]->text, $this->tokens[$at]->line];
        $isStatic = $this->is($at + 1, T_DOUBLE_COLON);
        $isClass = $this->is($at - 1, T_NEW, T_EXTENDS, T_IMPLEMENTS, T_USE)
            || ($isStatic && strtolower($this->tokens[$at + 2]->text ?? '') !== 'class')
            || ($block === 'class' && $this->is($at + 1, T_VARIABLE));
        if ($isClass && !in_array(strtolower($name), self::BUILT_IN_TYPES, true)) {
            $isCall = $isStatic && $this->isWord($at + 2) && $this->is($at + 3, '(');
            $method = $isCall ? $this->tokens[$at + 2]->text : null;
            $this->usedClasses[] = ['line' => $line, 'class' => $this->resolve($name), 'method' => $method];
        } elseif (!$isClass && $block !== 'class' && $this->is($at + 1, '(')) {
            $this->calls[] = ['line' => $line, 'names' => [$this->resolve($name), ltrim($name, '\\')]];
        }
    }

    /** Reads a statement such as `use A\B as C, D\{E, F};`. */
    private function readImports(int $at): int
    {
        for ($group = ''; $at < count($this->tokens) && !$this->is($at, ';'); $at++) {
            $name = ltrim($this->tokens[$at]->text, '\\');
            if ($this->is($at + 1, T_NS_SEPARATOR)) {
                $group = "$name\\";
            } elseif ($this->is($at, ...self::NAMES) && !$this->is($at - 1, T_AS)) {
                $shortName = basename(strtr($name, '\\', '/'));
                $alias = $this->is($at + 1, T_AS) ? $this->tokens[$at + 2]->text ?? '' : $shortName;
                $this->imports[strtolower($alias)] = $group . $name;
            }
        }
        return $at;
    }

    /** The full name of a class, as the code's last namespace and its imports give it. */
    public function resolve(string $name): string
    {
        [$first, $rest] = explode('\\', $name, 2) + [1 => null];
        $start = $first === '' ? '' : $this->imports[strtolower($first)] ?? $this->namespace . $first;
        return ltrim($rest === null ? $start : "$start\\$rest", '\\');
    }

    /** A method may be named like a keyword, such as `match`, whose token is not a name's. */
    private function isWord(int $at): bool
    {
        return preg_match('/^[a-z_\x80-\xff][\w\x80-\xff]*$/iD', $this->tokens[$at]->text ?? '') === 1;
    }

    /** The text within a string can look like a symbol, so a token is told by its id. */
    private function is(int $at, int|string ...$kinds): bool
    {
        $id = $this->tokens[$at]->id ?? -1;
        return in_array($id, $kinds, true) || ($id < 256 && $id >= 0 && in_array(chr($id), $kinds, true));
    }
}
