"""Protobuf's text format, turned into its wire format so that protobuf's fast binary parser can take over.

`tokens` cuts chunks of text into tokens, `encoder` writes them as wire format by the tables of `grammar`, and
`reader` drives the two.
"""
