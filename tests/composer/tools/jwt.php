<?php

use Lcobucci\JWT\{Configuration, Signer, Validation\Constraint\SignedWith};

$jwt = Configuration::forSymmetricSigner(new Signer\Hmac\Sha256(), Signer\Key\InMemory::plainText(str_repeat('k', 32)));
$signer = isset($input['rsa']) ? new Signer\Rsa\Sha256() : $jwt->signer();
$token = $jwt->parser()->parse($jwt->builder()->relatedTo('ana')->getToken($signer, $jwt->signingKey())->toString());
return [$token->claims()->get('sub'), $jwt->validator()->validate($token, new SignedWith($signer, $jwt->signingKey()))];
