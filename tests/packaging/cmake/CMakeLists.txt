cmake_minimum_required(VERSION 3.15)
project(orders C)

find_package(xamq 1.0 REQUIRED)

add_executable(shared orders.c)
target_link_libraries(shared xamq::xamq)

add_executable(static orders.c)
target_link_libraries(static xamq::static)
