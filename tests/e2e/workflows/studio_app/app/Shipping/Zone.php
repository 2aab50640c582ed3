<?php

namespace App\Shipping;

enum Zone: int
{
    case Home = 4;
    case Abroad = 9;
}
