<?php

declare(strict_types=1);

namespace Tenon\Import;

use PhpToken;

/** What a PHP file declares and names, read from its tokens. */
final class PhpFile
{
    public const NAMES = [T_STRING, T_NAME_QUALIFIED, T_NAME_FULLY_QUALIFIED];
    private const BEFORE_NON_CLASS = [T_OBJECT_OPERATOR, T_NULLSAFE_OBJECT_OPERATOR, T_DOUBLE_COLON, T_CONST, T_CASE];

    /** The first class, interface, trait or enum that the file declares. */
    public ?string $class = null;
    /** Whether that is a class of which there can be objects. */
    public bool $isConcrete = false;
    /** @var list<string> What that class extends and implements. */
    public array $parents = [];
    /** @var array<string, true> Every class that the file declares. */
    public array $declared = [];
    /** @var array<string, true> The functions and methods that the file defines. */
    public array $functions = [];
    /** @var array<string, bool> The names that may be classes, each with whether it must be one. */
    public array $names = [];
    /** @var array<string, true> The functions that the file calls. */
    public array $calls = [];

    private string $namespace = '';
    /** @var array<string, string> */
    private array $imports = [];

    /** @throws \CompileError if the code is not valid PHP. */
    public function __construct(public readonly string $path, public readonly string $code)
    {
        [$tokens, $isHeader] = [$this->tokens(), false];
        for ($at = 0; $at < count($tokens); $at++) {
            [$token, $before, $next] = [
                $tokens[$at],
                $tokens[$at - 1] ?? $tokens[$at],
                $tokens[$at + 1] ?? $tokens[$at],
            ];
            if ($token->is(T_NAMESPACE) && $next->is(self::NAMES)) {
                $this->namespace = $tokens[++$at]->text . '\\';
            } elseif ($token->is(T_USE) && $this->class === null && !$next->is('(')) {
                $at = $this->readImports($tokens, $at + 1);
            } elseif ($token->is([T_CLASS, T_INTERFACE, T_TRAIT, T_ENUM]) && $next->is(T_STRING)) {
                $name = $this->namespace . $tokens[++$at]->text;
                $this->declared[$name] = true;
                if ($isHeader = $this->class === null) {
                    $this->class = $name;
                    $this->isConcrete = $token->is(T_CLASS) && !$before->is(T_ABSTRACT);
                }
            } elseif ($token->is('{')) {
                $isHeader = false;
            } elseif ($token->is(self::NAMES) && !$before->is(self::BEFORE_NON_CLASS)) {
                $this->readName($token, $before, $next, $isHeader);
            } elseif ($token->is(T_CONSTANT_ENCAPSED_STRING) && str_contains($token->text, '\\')) {
                $this->names[ltrim(str_replace('\\\\', '\\', substr($token->text, 1, -1)), '\\')] ??= false;
            }
        }
    }

    /** @return list<PhpToken> They are not kept, since those of a whole application would fill the memory. */
    public function tokens(): array
    {
        $tokens = [];
        foreach (PhpToken::tokenize($this->code, TOKEN_PARSE) as $token) {
            if (!$token->isIgnorable()) {
                $tokens[] = $token;
            }
        }
        return $tokens;
    }

    /** The full name of a class as this file writes it. */
    public function resolve(string $name): string
    {
        if (in_array($name, ['self', 'static'], true)) {
            return $this->class ?? $name;
        }
        $first = explode('\\', $name)[0];
        $imported = $this->imports[strtolower($first)] ?? null;
        return match (true) {
            $first === '' => substr($name, 1),
            $imported !== null => $imported . substr($name, strlen($first)),
            default => $this->namespace . $name,
        };
    }

    public static function shortName(string $class): string
    {
        return substr(strrchr("\\$class", '\\'), 1);
    }

    private function readName(PhpToken $name, PhpToken $before, PhpToken $next, bool $isHeader): void
    {
        if ($before->is(T_FUNCTION)) {
            $this->functions[$name->text] = true;
        } elseif ($next->is('(') && !$before->is([T_NEW, T_ATTRIBUTE])) {
            $this->calls[ltrim($name->text, '\\')] = true;
        } elseif ($name->text !== 'parent' && !($isHeader && $before->is(':'))) {
            // A class that is only a type, an attribute or a `catch` is never loaded.
            $class = $this->resolve($name->text);
            $isLoaded = $isHeader || $before->is([T_NEW, T_USE]) || $next->is(T_DOUBLE_COLON);
            $this->names[$class] = $isLoaded || ($this->names[$class] ?? false);
            if ($isHeader) {
                $this->parents[] = $class;
            }
        }
    }

    /**
     * Reads one `use` statement, and returns the position of its end.
     *
     * @param list<PhpToken> $tokens
     */
    private function readImports(array $tokens, int $at): int
    {
        $isOfClasses = !$tokens[$at]->is([T_FUNCTION, T_CONST]);
        for ($prefix = ''; !$tokens[$at]->is([';', T_CLOSE_TAG]); $at++) {
            if (!$isOfClasses || !$tokens[$at]->is(self::NAMES) || $tokens[$at - 1]->is(T_AS)) {
                continue;
            }
            $name = $prefix . ltrim($tokens[$at]->text, '\\');
            if ($tokens[$at + 1]->is(T_NS_SEPARATOR)) {
                $prefix = "$name\\";
            } else {
                $alias = $tokens[$at + 1]->is(T_AS) ? $tokens[$at + 2]->text : self::shortName($name);
                $this->imports[strtolower($alias)] = $name;
                $this->names[$name] ??= false;
            }
        }
        return $at;
    }
}
