<?php

use Carbon\Carbon;

$day = fn (string $date = '2025-01-31') => Carbon::parse($date);
$rows = collect([['n' => 1, 'tag' => null], ['n' => 2, 'tag' => 'x']]);
return [
    [
        Str::match('/#(\d+)/', 'no #12'), Str::of('a')->match('/\d/'), Str::of('a1b2')->matchAll('/\d/'),
        Str::of('a1b2')->replaceMatches('/\d/', '#', 1),
        Str::replaceMatches('/[a-z]/', fn ($match) => strtoupper($match[0]), 'a1'),
        Str::of('a1')->test('/\d/'), Str::of('a')->when(true, fn ($text) => $text->append('b')),
    ],
    array_map(fn ($date) => $date->toDateString(), [
        $day()->addMonthNoOverflow(), $day()->subMonthsNoOverflow(2), $day('2024-02-29')->addYearsWithoutOverflow(1),
        $day()->addMonthsNoOverflow(2),
    ]),
    [
        Carbon::now()->subHours(25)->diffForHumans(), Carbon::now()->addDays(15)->diffForHumans(),
        $day()->diffForHumans($day()->addHours(3)), $day()->addMonths(14)->diffForHumans($day()),
        $day()->diffForHumans($day()->addMinutes(5), true),
    ],
    [
        collect([1])->when(2, fn ($items, $value) => $items->push($value)),
        collect([1])->unless(true, fn ($items) => $items->push(2)), collect([1, 2])->pipe(fn ($items) => $items->sum()),
        $rows->whereNull('tag')->pluck('n'), $rows->whereNotIn('n', [1])->whereNotNull('tag')->pluck('n'),
    ],
];
