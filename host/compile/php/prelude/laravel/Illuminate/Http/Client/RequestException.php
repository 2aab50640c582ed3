<?php

namespace Illuminate\Http\Client;

use Tenon\Laravel\Str;

/** A response has a status of 400 or more. */
class RequestException extends HttpClientException
{
    public function __construct(public Response $response)
    {
        $summary = Str::limit(mb_scrub($response->body()), 120, ' (truncated...)');
        $message = "HTTP request returned status code {$response->status()}";
        parent::__construct($summary === '' ? $message : "$message:\n$summary", $response->status());
    }
}
