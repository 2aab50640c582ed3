<?php

declare(strict_types=1);

namespace Conformance;

use Tenon\{Context, Error, File, Host, Http, InvalidInput, Kv, Log, Pending, Plugin, State};

enum Lookup: string
{
    case Found = 'found';
    case Missing = 'missing';
}

// A library may do this as it loads, and calls must not share what follows.
mt_rand();

/** Returns its input. */
function repeat(mixed $value, int $times = 3): array
{
    return ['value' => $value, 'times' => $times];
}

/** Fails. */
function fail(string $how): void
{
    match ($how) {
        'input' => throw new InvalidInput('not that one'),
        'error' => throw new \RuntimeException('it broke'),
        default => eval('class Twice {} class Twice {}'),
    };
}

/** Counts the calls of this instance. */
function count(): int
{
    static $calls = 0;
    return ++$calls;
}

/** Logs, sleeps, and says where it is. */
function about(): array
{
    Log::warning('careful');
    $now = fn (): int => (int) date_create()->format('Uv');
    $before = $now();
    usleep(20_000);
    $context = new Context();
    $times = ['before' => $before, 'after' => $now()];
    return ['run_id' => $context->runId, 'key' => $context->idempotencyKey, 'random' => mt_rand(), ...$times];
}

/** Sends a request. */
function post(string $url, string $body): array
{
    $response = Http::post($url, headers: ['x-question' => 'why'], body: $body);
    return ['status' => $response->status, 'answer' => $response->header('x-answer'), 'body' => $response->text()];
}

/**
 * Overlaps requests, and gives each body or the kind of its error.
 *
 * @param list<string> $urls
 */
function gather(array $urls): array
{
    $outcome = function (Pending $pending): string {
        try {
            return $pending->wait()->body;
        } catch (Error $error) {
            return $error->kind;
        }
    };
    return array_map($outcome, array_map(Http::start(...), $urls));
}

/** Uses each key-value operation. */
function remember(): array
{
    $visits = Kv::get('visits', 0) + 1;
    Kv::set('visits', $visits);
    $swaps = [Kv::swap('a/1', Kv::ABSENT, 'x'), Kv::swap('a/1', 'y', 'z'), Kv::swap('a/2', Kv::ABSENT, 'y')];
    $keys = Kv::keys('a/');
    Kv::delete('a/1');
    Kv::swap('a/2', 'y', Kv::ABSENT);
    return ['visits' => $visits, 'swaps' => $swaps, 'keys' => $keys, 'left' => Kv::keys()];
}

/** Asks a tool, a model and a person, and signs. */
function consult(): array
{
    $answers = [Host::tool('double', ['n' => 21]), Host::model('ping'), Host::ask('Go on?')];
    return [...$answers, bin2hex(Host::sign('key', "\0\xff"))];
}

/** Reverses a file, by way of a folder. */
function reverse(File $file): File
{
    file_put_contents('out/kept', strrev($file->content));
    return new File(file_get_contents('out/kept'), "reversed-$file->name");
}

/** Copies state. */
function copy(string $source, string $output_key): Lookup
{
    $state = new State();
    [$value, $isFound] = [$state->get($source), $state->has($source)];
    $state->set($output_key, $value);
    if ($value === 'poison') {
        throw new \RuntimeException('it broke');
    }
    return $isFound ? Lookup::Found : Lookup::Missing;
}

/** Lists the results of two branches as they end. */
function spread(): void
{
    $both = [Host::startBranch('item', ['n' => 1]), Host::startBranch('item', ['n' => 2])];
    $winner = Pending::first($both);
    (new State())->set('out', [$both[$winner]->wait(), $both[1 - $winner]->wait()]);
}

return (new Plugin('conformance', needs: ['model' => true, 'tools' => ['double']]))
    ->tool('echo', repeat(...), idempotent: true)
    ->tool('fail', fail(...))
    ->tool('count', count(...))
    ->tool('guarded', fn () => 'approved', 'Waits for approval.', requireApproval: true)
    ->tool('about', about(...))
    ->tool('post', post(...))
    ->tool('gather', gather(...))
    ->tool('remember', remember(...))
    ->tool('consult', consult(...))
    ->tool('reverse', reverse(...))
    ->node(
        'copy',
        copy(...),
        label: 'Copy state',
        icon: 'copy',
        category: 'data',
        toolable: true,
        toolExposure: ['slug' => 'copy_state'],
    )
    ->node('gate', fn () => null, 'Waits for approval.', requireApproval: true)
    ->node('spread', spread(...), handles: ['item', 'default']);
