<?php

namespace Illuminate\Http\Client;

/** A request got no response. */
class ConnectionException extends HttpClientException
{
}
