// Package cloudtest tests the adapters with the SDKs' options for Azure, Bedrock and
// Vertex, on loopback and with made-up credentials. It is a module of its own, so
// that the clouds' libraries stay out of the main module's requirements.
package cloudtest
