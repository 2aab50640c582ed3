<?php

use Tenon\Studio\Outline;

// Each `@` becomes a new name.
$declarations = [
    'class @ { const A = self::class; function list() { return "{$this->a}} class X {"; } function use() {} }',
    'enum @: string { case Class_ = "function x() {"; }',
    '#[A([1], "]")] abstract class @ { abstract function &function(); }',
    'function @() { return new class { function hidden() {} }; }',
    'function &@() { $a = function () use (&$a) { return stdClass::class; }; return $a; }',
    "function @(\$a) { return <<<T\n } class Y { {\$a->class}\n T; }",
    'const @ = [1, [2]];',
    '/* class Z {} */ // function z() {}' . "\n",
    ' ?><?php ',
];
$statements = ['$a = fn () => 1;', 'if (true) { }', 'strlen(string: "class A {}");', 'new class { };'];

$random = new Random\Randomizer(new Random\Engine\Mt19937(19));
$known = fn (): array => array_map(strtolower(...), [...get_declared_classes(), ...get_defined_functions()['user']]);
for ($round = 0; $round < 300; $round++) {
    $parts = array_slice($random->shuffleArray($declarations), 0, $random->getInt(1, 5));
    $hasStatement = $random->getInt(0, 2) === 0;
    $parts = $random->shuffleArray($hasStatement ? [...$parts, $random->shuffleArray($statements)[0]] : $parts);
    $named = array_map(fn (string $part, int $at): string => strtr($part, ['@' => "N$at"]), $parts, array_keys($parts));
    $code = sprintf($random->getInt(0, 1) ? 'namespace R%d; %s' : 'namespace R%d { %s }', $round, implode(' ', $named));

    eval($code);
    $declared = preg_grep("/^r$round\\\\n\\d$/", $known());
    $outline = new Outline("<?php $code");
    $isRight = !array_diff($declared, $outline->declared()) && count($declared) === count($outline->declared())
        && $outline->isClassSource() === (!$hasStatement && array_any($declared, fn ($name) => class_exists($name)));
    if (!$isRight) {
        return $code;
    }
}
return $round;
