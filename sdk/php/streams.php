<?php

declare(strict_types=1);

// Connects PHP's own file and URL functions to the host. The functions here would bypass a stream
// wrapper, so the engine gives up its own.

use Tenon\Internal\FileStream;
use Tenon\Internal\FileSystem;
use Tenon\Internal\Glob;
use Tenon\Internal\HttpStream;

foreach (['file' => FileStream::class, 'http' => HttpStream::class, 'https' => HttpStream::class] as $name => $class) {
    if (in_array($name, stream_get_wrappers(), true)) {
        stream_wrapper_unregister($name);
    }
    stream_wrapper_register($name, $class, $name === 'file' ? 0 : STREAM_IS_URL);
}
unset($name, $class);

// The engine's libc has no `glob` or `fnmatch`. These are the values on Linux.
const GLOB_ERR = 1, GLOB_MARK = 2, GLOB_NOSORT = 4, GLOB_NOCHECK = 16, GLOB_NOESCAPE = 64, GLOB_BRACE = 1024;
const GLOB_ONLYDIR = 8192, GLOB_AVAILABLE_FLAGS = 9303;
const FNM_PATHNAME = 1, FNM_NOESCAPE = 2, FNM_PERIOD = 4, FNM_CASEFOLD = 16;

function realpath(string $path): string|false
{
    $path = FileSystem::resolve($path);
    return $path === '/' || FileSystem::stat($path) !== null ? $path : false;
}

function glob(string $pattern, int $flags = 0): array
{
    return Glob::find($pattern, $flags);
}

function fnmatch(string $pattern, string $filename, int $flags = 0): bool
{
    return Glob::matches($pattern, $filename, $flags);
}

function getcwd(): string
{
    return FileSystem::$workingFolder;
}

function chdir(string $directory): bool
{
    $path = FileSystem::resolve($directory);
    if ($path !== '/' && !FileSystem::isFolder($path)) {
        return !trigger_error("chdir($directory): No such file or directory", E_USER_WARNING);
    }
    FileSystem::$workingFolder = $path;
    return true;
}

function sys_get_temp_dir(): string
{
    return '/tmp';
}

function tempnam(string $directory, string $prefix): string|false
{
    $folder = FileSystem::resolve($directory);
    $folder = $directory !== '' && FileSystem::isFolder($folder) ? $folder : '/tmp';
    $path = FileSystem::resolve("$folder/" . basename($prefix) . bin2hex(random_bytes(6)));
    return touch($path) ? $path : false;
}

/** @return resource|false */
function tmpfile(): mixed
{
    return fopen(tempnam('/tmp', 'php'), 'r+b');
}

function http_get_last_response_headers(): ?array
{
    return HttpStream::$lastHeaders;
}

function http_clear_last_response_headers(): void
{
    HttpStream::$lastHeaders = null;
}

/** @param resource|null $context */
function get_headers(string $url, bool $associative = false, mixed $context = null): array|false
{
    $options = stream_context_get_options($context ?? stream_context_get_default());
    $options['http']['ignore_errors'] = true;
    if (!preg_match('~^https?://~i', $url) || !fopen($url, 'r', false, stream_context_create($options))) {
        return false;
    }
    $headers = [HttpStream::$lastHeaders[0]];
    foreach (array_slice(HttpStream::$lastHeaders, 1) as $line) {
        [$name, $value] = explode(': ', $line, 2);
        $headers[$name] = isset($headers[$name]) ? [...(array) $headers[$name], $value] : $value;
    }
    return $associative ? $headers : HttpStream::$lastHeaders;
}
